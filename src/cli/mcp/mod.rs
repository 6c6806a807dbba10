//! `toolscout mcp`.

mod hosts;

use std::path::Path;
use std::process::ExitCode;

use super::{output, session};
use crate::engine::{Duty, Engine};
use crate::error::{Code, Result};
use crate::mcp;
use crate::policy::Caller;
use crate::settings::{Options, Settings};
use hosts::{Host, Launch};

#[derive(clap::Args)]
pub struct Arguments {
    /// Offer and run only the tools of this profile
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// Print the entry that makes a host run this command, instead of running it
    #[arg(long, value_name = "HOST", num_args = 0..=1, default_missing_value = "claude-desktop")]
    print_config: Option<Host>,
}

pub fn run(arguments: Arguments, options: &Options) -> Result<ExitCode> {
    if let Some(host) = arguments.print_config {
        output::print(host.config(&launch(&arguments, options)?)?.trim_end())?;
        eprintln!("Add this to {}, and restart the host.", host.file());
        return Ok(ExitCode::SUCCESS);
    }
    let (settings, store) = session::prepare(options)?;
    if let Some(profile) = &arguments.profile {
        settings.policy.profile(profile).map_err(|error| Code::InvalidInput.because(error))?;
    }
    let caller = Caller::local(arguments.profile.as_deref());
    session::run_service(Engine::start(settings, store, Duty::Search)?, async |engine, stopping| {
        mcp::serve_stdio(engine, caller, stopping).await
    })
}

/// This command with full paths, since a host starts it in another folder and without the shell's variables.
fn launch(arguments: &Arguments, options: &Options) -> Result<Launch> {
    let settings = Settings::load(options)?;
    let mut args = vec!["mcp".to_owned()];
    // Without files it follows the last service, which naming the user's own settings file would prevent.
    let names_files = options.names_files();
    for (flag, files) in [("--config", &settings.files.configs), ("--catalog", &settings.files.catalogs)] {
        for file in files.iter().filter(|_| names_files) {
            std::fs::metadata(file).map_err(|error| Code::InvalidInput.because(error).at(file.display()))?;
            args.extend([flag.into(), full_path(file)?]);
        }
    }
    if let Some(folder) = &settings.data_dir {
        args.extend(["--data-dir".into(), full_path(folder)?]);
    }
    if let Some(model) = &settings.model.name {
        let folder = Path::new(model);
        args.extend(["--model".into(), if folder.is_dir() { full_path(folder)? } else { model.clone() }]);
    }
    args.extend(arguments.profile.iter().flat_map(|profile| ["--profile".into(), profile.clone()]));
    // The URL holds a password.
    let env = settings.database.iter().map(|_| ("TOOLSCOUT_DATABASE", "PUT THE DATABASE URL HERE")).collect();
    Ok(Launch { command: full_path(&std::env::current_exe()?)?, args, env })
}

fn full_path(path: &Path) -> Result<String> {
    Ok(std::path::absolute(path)?.to_string_lossy().into_owned())
}
