//! `toolscout eval`.

mod print;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::{output, session};
use crate::engine::{Duty, Engine};
use crate::error::{Code, Result};
use crate::eval::{Baseline, Method, Report, Set, SetReport, SystemReport};
use crate::rank::Mode;
use crate::settings::{Options, Settings};
use crate::sources::SourceFiles;

#[derive(clap::Args)]
pub struct Arguments {
    /// A folder with catalog.jsonl and queries.jsonl, or a JSON Lines or CSV file to ask of your own catalog
    #[arg(required = true, value_name = "DATASET_DIR|FILE")]
    sets: Vec<PathBuf>,
    /// Which evidence ranks the tools; name several to compare them
    #[arg(long = "mode", value_name = "MODE", value_delimiter = ',', default_value = "hybrid")]
    modes: Vec<Mode>,
    /// Of a conversation, send only the user's last turn
    #[arg(long)]
    last_turn: bool,
    /// How many of the worst misses to list
    #[arg(long, value_name = "N", default_value_t = 5)]
    misses: usize,
    /// Print the whole report as JSON, which --baseline reads
    #[arg(long)]
    json: bool,
    /// Write the report as one HTML page, with plots
    #[arg(long, value_name = "FILE", visible_alias = "html")]
    report: Option<PathBuf>,
    /// Write each request's ten best tools as JSON Lines
    #[arg(long, value_name = "FILE")]
    run_out: Option<PathBuf>,
    /// Exit with 1 if accuracy has really dropped since this --json report
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
}

pub fn run(arguments: Arguments, options: &Options) -> Result<ExitCode> {
    let sets = Set::read_all(&arguments.sets)?;
    let baseline = arguments.baseline.as_deref().map(Baseline::read).transpose()?;
    let mut bench = Bench::new(&arguments, options, &sets);
    if arguments.run_out.is_some() && bench.models.len() * arguments.modes.len() > 1 {
        return Err(Code::InvalidInput.because("--run-out holds one run; name one mode and one model"));
    }
    for path in arguments.report.iter().chain(&arguments.run_out) {
        check_output(path, &arguments, options, &sets)?;
    }
    if !options.catalogs.is_empty() && sets.iter().all(|set| set.catalog.is_some()) {
        eprintln!("warning: each set has its own catalog; to use --catalog, name a set's file of requests instead");
    }
    bench.run()?;

    let report = Report::new(bench.into_systems(), baseline.as_ref())?;
    let mut warned = HashSet::new();
    for set in report.systems.iter().flat_map(|system| &system.sets) {
        for warning in set.warnings().filter(|warning| warned.insert((&set.name, warning.clone()))) {
            eprintln!("warning: {}", output::printable(&format!("{}: {warning}", set.name)));
        }
    }
    if arguments.json { output::print_json(&report) } else { print::report(&report, arguments.misses) }?;
    if let Some(path) = &arguments.run_out {
        write(path, report.systems[0].sets.iter().map(SetReport::run_lines).collect())?;
    }
    if let Some(path) = &arguments.report {
        write(path, report.to_html())?;
    }
    let regressed: Vec<_> = report.baseline.iter().filter(|set| set.is_regression()).map(|set| &*set.set).collect();
    if regressed.is_empty() {
        return Ok(ExitCode::SUCCESS);
    }
    eprintln!("regression: worse than the baseline on {}", output::printable(&regressed.join(", ")));
    Ok(ExitCode::FAILURE)
}

/// Runs every model and mode on every set, opening one engine for each model and catalog.
struct Bench<'a> {
    arguments: &'a Arguments,
    sets: &'a [Set],
    /// The command's options, once for each model.
    models: Vec<Options>,
    /// By model, then mode: each result with its set's position.
    results: Vec<Vec<(usize, SetReport)>>,
}

impl<'a> Bench<'a> {
    fn new(arguments: &'a Arguments, options: &Options, sets: &'a [Set]) -> Self {
        let with_model = |model: &String| Options { models: vec![model.clone()], ..options.clone() };
        let mut models: Vec<_> = options.models.iter().map(with_model).collect();
        if models.is_empty() {
            models.push(options.clone());
        }
        let results = (0..models.len() * arguments.modes.len()).map(|_| Vec::new()).collect();
        Self { arguments, sets, models, results }
    }

    fn run(&mut self) -> Result<()> {
        for (position, set) in self.sets.iter().enumerate() {
            if self.sets[..position].iter().any(|earlier| earlier.catalog_content == set.catalog_content) {
                continue;
            }
            match &set.catalog {
                Some(catalog) => self.run_in_memory(set, catalog)?,
                None => self.run_live(set)?,
            }
        }
        Ok(())
    }

    /// Of the user's settings only the models apply, so that a data set scores the same everywhere.
    fn run_in_memory(&mut self, set: &Set, catalog: &Path) -> Result<()> {
        for model in 0..self.models.len() {
            let files = SourceFiles { catalogs: vec![catalog.into()], ..SourceFiles::default() };
            let mut settings =
                Settings { files, model: Settings::load(&self.models[model])?.model, ..Settings::default() };
            if self.arguments.modes == [Mode::Lexical] {
                settings.model.name = Some("none".into());
            }
            self.open_and_run(settings, model, set)?;
        }
        Ok(())
    }

    /// The first model's engine crawls. The others follow it through the store, as other processes would.
    fn run_live(&mut self, set: &Set) -> Result<()> {
        let first = self.models[0].clone();
        let run_all = |engine: &Engine| {
            self.run_sets(engine, 0, set)?;
            for model in 1..self.models.len() {
                self.open_and_run(session::prepare(&self.models[model])?.0, model, set)?;
            }
            Ok(ExitCode::SUCCESS)
        };
        session::with_engine(&first, Duty::Search, run_all).map(drop)
    }

    fn open_and_run(&mut self, settings: Settings, model: usize, set: &Set) -> Result<()> {
        let engine = Engine::open(settings)?;
        let outcome = self.run_sets(&engine, model, set);
        engine.runtime().block_on(engine.shutdown());
        outcome
    }

    /// Runs all sets that have the catalog of `like`.
    fn run_sets(&mut self, engine: &Engine, model: usize, like: &Set) -> Result<()> {
        session::wait_until_current(engine)?;
        let Arguments { modes, last_turn, .. } = self.arguments;
        for (position, set) in
            self.sets.iter().enumerate().filter(|(_, set)| set.catalog_content == like.catalog_content)
        {
            let bar = output::progress_bar(&set.name, set.requests.len() * modes.len());
            for (&mode, results) in modes.iter().zip(&mut self.results[model * modes.len()..]) {
                results.push((position, set.run(engine, Method { mode, last_turn: *last_turn }, || bar.inc(1))?));
            }
        }
        Ok(())
    }

    fn into_systems(self) -> Vec<SystemReport> {
        let name = |options: &Options, mode: &Mode| {
            std::iter::once(output::json_name(mode)).chain(options.models.clone()).collect::<Vec<_>>().join(" ")
        };
        let names = self.models.iter().flat_map(|model| self.arguments.modes.iter().map(move |mode| name(model, mode)));
        let system = |(name, mut sets): (String, Vec<(usize, SetReport)>)| {
            sets.sort_by_key(|(position, _)| *position);
            SystemReport::new(name, sets.into_iter().map(|(_, set)| set).collect())
        };
        names.zip(self.results).map(system).collect()
    }
}

/// Fails before a long run, and never lets an output replace an input.
fn check_output(path: &Path, arguments: &Arguments, options: &Options, sets: &[Set]) -> Result<()> {
    let of_sets = sets.iter().flat_map(|set| set.catalog.iter().chain([&set.file]));
    let mut inputs = of_sets.chain(&arguments.baseline).chain(&options.configs).chain(&options.catalogs);
    let problem = if path.is_dir() || !std::path::absolute(path)?.parent().is_some_and(Path::is_dir) {
        "name a file in a folder that exists"
    } else if path
        .canonicalize()
        .is_ok_and(|path| inputs.any(|input| input.canonicalize().is_ok_and(|input| input == path)))
    {
        "it is also an input; name another file"
    } else {
        return Ok(());
    };
    Err(Code::InvalidInput.because(format!("cannot write {}: {problem}", path.display())))
}

fn write(path: &Path, content: String) -> Result<()> {
    std::fs::write(path, content)
        .map_err(|error| Code::Internal.because(format!("cannot write {}: {error}", path.display())))
}
