//! `toolscout export` and `toolscout migrate`.

use std::process::ExitCode;

use super::{output, session};
use crate::engine::Duty;
use crate::error::{Code, Result};
use crate::settings::{Options, Settings};
use crate::store::Store;

#[derive(clap::Args)]
pub struct MigrateArguments {
    /// Print the rows copied as JSON
    #[arg(long)]
    json: bool,
}

pub fn export(options: &Options) -> Result<ExitCode> {
    session::with_engine(options, Duty::Crawl, |engine| {
        session::wait_until_current(engine)?;
        engine.export().iter().try_for_each(output::print_json_line)?;
        Ok(ExitCode::SUCCESS)
    })
}

pub fn migrate(arguments: &MigrateArguments, options: &Options) -> Result<ExitCode> {
    let Settings { data_dir: Some(folder), database: Some(url), .. } = Settings::load(options)? else {
        return Err(Code::InvalidInput.because("name the target with --database postgres://…"));
    };
    if !folder.is_dir() {
        return Err(Code::InvalidInput
            .because(format!("there is no data folder at {}; name it with --data-dir", folder.display())));
    }
    let copied = Store::in_folder(&folder)?.copy_into(&Store::at_url(&url)?)?;
    if arguments.json {
        output::print_json(&copied.into_iter().collect::<std::collections::BTreeMap<_, _>>())?;
    } else {
        output::print_table(
            ["TABLE", "ROWS"],
            copied.into_iter().map(|(table, rows)| [table.into(), rows.to_string()]),
        )?;
    }
    Ok(ExitCode::SUCCESS)
}
