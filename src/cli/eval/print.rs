//! A report as tables for a terminal.

use crate::cli::output;
use crate::error::Result;
use crate::eval::{Comparison, Metrics, Miss, Report, Summary};

/// How much of a request fits in a table.
const REQUEST_COLUMNS: usize = 60;

pub fn report(report: &Report, misses: usize) -> Result<()> {
    let accuracy = |summary: &Summary| {
        let (metrics, [low, high]) = (summary.metrics, summary.intervals.ndcg);
        let ndcg = format!("{:.1} ({low:.1}-{high:.1})", metrics.ndcg);
        let figures = Metrics::from_fn(|at| format!("{:.1}", metrics.values()[at]));
        Metrics { ndcg, ..figures }.values()
    };
    figures_table(report, Metrics::<f64>::NAMES, accuracy)?;
    output::print("\nAn answer under the default settings")?;
    figures_table(report, Summary::COST_HEADINGS, Summary::cost_cells)?;

    for (title, comparisons) in [("Side by side", &report.comparisons), ("Against the baseline", &report.baseline)] {
        if !comparisons.is_empty() {
            output::print(format!("\n{title}: change in points, with its 95% interval"))?;
            output::print_table(Comparison::HEADINGS, comparisons.iter().map(Comparison::cells))?;
        }
    }
    for system in &report.systems {
        let mut all: Vec<_> = system.sets.iter().flat_map(|set| &set.misses).collect();
        all.sort_by_key(|miss| miss.worst_first());
        let listed = misses.min(all.len());
        if listed > 0 {
            output::print(format!(
                "\nThe worst {listed} of {} misses, {}",
                all.len(),
                output::printable(&system.name)
            ))?;
            let rows = all[..listed].iter().map(|miss| {
                let [id, request, needed, rank, instead] = miss.cells();
                [id, output::shortened(&request, REQUEST_COLUMNS), needed, rank, instead]
            });
            output::print_table(Miss::HEADINGS, rows)?;
        }
    }
    Ok(())
}

fn figures_table(report: &Report, headings: [&str; 6], cells: impl Fn(&Summary) -> [String; 6]) -> Result<()> {
    fn row<T>(set: T, system: T, [a, b, c, d, e, f]: [T; 6]) -> [T; 8] {
        [set, system, a, b, c, d, e, f]
    }
    let rows = report.rows().into_iter().map(|(set, system, summary)| row(set.into(), system.into(), cells(summary)));
    output::print_table(row("Set", "System", headings), rows)
}
