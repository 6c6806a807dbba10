//! A report as one page that needs no script and no other file.

use super::compare::Comparison;
use super::metrics::Metrics;
use super::plot::{COLOURS, Series, recall_plot};
use super::report::{Miss, Report, SetReport, Summary};

/// Misses listed for each set and system; `--json` has them all.
const LISTED_MISSES: usize = 200;

impl Report {
    /// The whole page.
    pub fn to_html(&self) -> String {
        let sections = [
            self.accuracy(),
            comparisons("Against the baseline", &self.baseline),
            comparisons("Side by side", &self.comparisons),
            self.plots(),
            self.cost(),
            self.findings(),
        ];
        format!(
            "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\">\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\
             <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\
             <title>toolscout evaluation</title><style>{}</style>\
             <main><h1>toolscout evaluation</h1>\n{}</main></html>\n",
            include_str!("report.css"),
            sections.join("\n")
        )
    }

    fn accuracy(&self) -> String {
        let figures = |summary: &Summary| {
            let cell = |(value, [low, high]): (f64, [f64; 2])| format!("{value:.1}<small>{low:.1}–{high:.1}</small>");
            summary.metrics.values().into_iter().zip(summary.intervals.values()).map(cell).collect()
        };
        let note = "Percentages with 95% bootstrap intervals. Ranking figures take ten tools with no score cut; \
                    default recall is that of what a host gets without options.";
        section("Accuracy", note, &self.figures(&Metrics::<f64>::NAMES, figures))
    }

    fn cost(&self) -> String {
        let note = "The mean answer under the default settings. No-tool empty is the share of requests that need no \
                    tool and get none.";
        section("Cost", note, &self.figures(&Summary::COST_HEADINGS, |summary| summary.cost_cells().into()))
    }

    fn figures(&self, headings: &[&str], cells: impl Fn(&Summary) -> Vec<String>) -> String {
        let row = |(set, system, summary)| [vec![escape(set), escape(system)], cells(summary)].concat();
        table("figures", &[&["Set", "System"][..], headings].concat(), self.rows().into_iter().map(row))
    }

    fn plots(&self) -> String {
        let (mut by_k, mut by_tokens, mut legend) = (Vec::new(), Vec::new(), String::new());
        for (number, system) in self.systems.iter().enumerate() {
            let Summary { curve, metrics, default_tools, default_tokens, .. } = &system.mean;
            let points = curve.iter().map(|point| (point.k as f64, point.recall)).collect();
            by_k.push(Series { points, by_default: (*default_tools, metrics.default_recall) });
            let points = curve.iter().map(|point| (point.tokens, point.recall)).collect();
            by_tokens.push(Series { points, by_default: (*default_tokens, metrics.default_recall) });
            legend += &format!(r#"<li><b class="c{}">●</b> {}</li>"#, number % COLOURS, escape(&system.name));
        }
        let plots = recall_plot("tools (k)", &by_k) + &recall_plot("tokens", &by_tokens);
        let note = "The mean over the sets, from one tool to ten. A ring marks the default settings.";
        section(
            "Recall against cost",
            note,
            &format!(r#"<ul class="legend">{legend}</ul><div class="plots">{plots}</div>"#),
        )
    }

    fn findings(&self) -> String {
        let sets = self.systems.iter().flat_map(|system| system.sets.iter().map(move |set| (&system.name, set)));
        let details: String = sets.enumerate().map(|(at, (system, set))| set_details(system, set, at == 0)).collect();
        let note = "Needed tools that are not at the top of the list, worst first. \
                    <code>toolscout search REQUEST --why-not TOOL</code> explains one.";
        section("Misses", note, &details)
    }
}

fn comparisons(title: &str, comparisons: &[Comparison]) -> String {
    if comparisons.is_empty() {
        return String::new();
    }
    let rows = comparisons.iter().map(|comparison| comparison.cells().map(|cell| escape(&cell)).into());
    let note = "The change in points on the same requests, with its 95% interval. It is called better or worse only \
                where the whole interval lies on one side of zero.";
    section(title, note, &table("changes", &Comparison::HEADINGS, rows))
}

fn set_details(system: &str, set: &SetReport, open: bool) -> String {
    let warnings: String =
        set.warnings().map(|warning| format!(r#"<p class="warning">{}</p>"#, escape(&warning))).collect();
    let rows = set.misses.iter().take(LISTED_MISSES).map(|miss| miss.cells().map(|cell| escape(&cell)).into());
    let cut =
        if set.misses.len() > LISTED_MISSES { format!(", the worst {LISTED_MISSES} listed") } else { String::new() };
    format!(
        "<details{}><summary>{}, {}: {} misses in {} requests over {} tools{cut}</summary>{warnings}{}</details>",
        if open { " open" } else { "" },
        escape(&set.name),
        escape(system),
        set.misses.len(),
        set.queries,
        set.tools,
        table("misses", &Miss::HEADINGS, rows)
    )
}

fn section(title: &str, note: &str, body: &str) -> String {
    format!(r#"<section><h2>{title}</h2><p class="note">{note}</p>{body}</section>"#)
}

/// The cells are HTML.
fn table(class: &str, headings: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let head = headings.join("</th><th>");
    let body: String = rows.map(|cells| format!("<tr><td>{}</td></tr>\n", cells.join("</td><td>"))).collect();
    format!(
        r#"<div class="scroll"><table class="{class}"><thead><tr><th>{head}</th></tr></thead><tbody>{body}</tbody></table></div>"#
    )
}

/// For text between tags; no user's text goes into an attribute.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
