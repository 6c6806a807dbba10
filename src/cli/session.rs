//! Opening an engine for a command, and closing it however the command ends.

use std::process::ExitCode;
use std::time::Duration;

use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::output;
use crate::engine::{self, Duty, Engine};
use crate::error::{Code, Result};
use crate::runtime::OwnRuntime;
use crate::settings::{Options, Settings};
use crate::store::Store;

/// What shells report for a command that Ctrl-C ended.
const INTERRUPTED: i32 = 130;
/// How long a signal waits for an engine that is still starting, so that its children can be ended.
const START_PATIENCE: Duration = Duration::from_secs(5);

/// The settings and store of a command. Given no files, it takes those of the last service on that store.
pub fn prepare(options: &Options) -> Result<(Settings, Store)> {
    let settings = Settings::load(options)?;
    let store = engine::open_store(&settings)?;
    if options.names_files() {
        return Ok((settings, store));
    }
    let announced = engine::announced_files(&store)?;
    let (configs, catalogs) = (announced.configs, announced.catalogs);
    let announced = Settings::load(&Options { configs, catalogs, ..options.clone() })?;
    Ok((Settings { data_dir: settings.data_dir, database: settings.database, ..announced }, store))
}

/// Runs a command that ends by itself. No child outlives it, even on a signal.
pub fn with_engine(options: &Options, duty: Duty, work: impl FnOnce(&Engine) -> Result<ExitCode>) -> Result<ExitCode> {
    let (mut settings, store) = prepare(options)?;
    settings.crawl = settings.crawl.for_one_answer();
    // Listening starts before the engine does, since that starts children at once.
    let listener = OwnRuntime::start(Builder::new_multi_thread().worker_threads(1))?;
    let (stopping, (started, interrupted)) = (on_signal(&listener.handle)?, oneshot::channel::<Engine>());
    listener.handle.spawn(async move {
        stopping.cancelled().await;
        if let Ok(Ok(engine)) = tokio::time::timeout(START_PATIENCE, interrupted).await {
            engine.shutdown().await;
        }
        std::process::exit(INTERRUPTED);
    });
    let engine = Engine::start(settings, store, duty)?;
    let _ = started.send(engine.clone());
    let outcome = work(&engine);
    close(engine);
    outcome
}

/// Runs a service until `work` returns, which it should do once its token is cancelled by a signal.
pub fn run_service(
    engine: Engine,
    work: impl AsyncFnOnce(Engine, CancellationToken) -> Result<()>,
) -> Result<ExitCode> {
    let outcome = on_signal(engine.runtime()).and_then(|stopping| {
        engine.announce_files()?;
        engine.runtime().block_on(work(engine.clone(), stopping))
    });
    close(engine);
    outcome.map(|()| ExitCode::SUCCESS)
}

/// Waits for servers and vectors behind a progress bar.
pub fn wait_until_current(engine: &Engine) -> Result<()> {
    let bar = output::progress_bar("listing tools", 0);
    engine.wait_until_current(|embedded, tools| {
        bar.set_message("embedding tools");
        bar.set_length(tools as u64);
        bar.set_position(embedded as u64);
    })
}

/// As [`wait_until_current`], for commands that can do without the model.
pub fn wait_until_searchable(engine: &Engine) -> Result<()> {
    // The engine has logged a model's failure, and each answer names it in `degraded`.
    wait_until_current(engine).or_else(|error| if error.code == Code::Model { Ok(()) } else { Err(error) })
}

fn close(engine: Engine) {
    engine.runtime().block_on(engine.shutdown());
    // The process is about to end, and freeing a large index piece by piece would only delay that.
    std::mem::forget(engine);
}

/// A token that Ctrl-C, SIGTERM and SIGHUP cancel.
fn on_signal(runtime: &Handle) -> Result<CancellationToken> {
    let stopping = CancellationToken::new();
    let _context = runtime.enter();
    #[cfg(unix)]
    let signals = {
        use tokio::signal::unix::{SignalKind, signal};
        [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()].map(signal)
    };
    #[cfg(windows)]
    let signals = [tokio::signal::windows::ctrl_c()];
    for signal in signals {
        let (mut signal, stopping) = (signal?, stopping.clone());
        tokio::spawn(async move {
            signal.recv().await;
            stopping.cancel();
        });
    }
    Ok(stopping)
}
