//! A server that runs as a child process, with all that it starts in turn.

use std::process::{ExitStatus, Stdio as Pipe};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use rmcp::model::ClientJsonRpcMessage;
use tokio::io::AsyncWriteExt;
use tokio::process::{ChildStderr, ChildStdin, Command};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_util::codec::{AnyDelimiterCodec, FramedRead};
use tokio_util::io::ReaderStream;
use tokio_util::sync::CancellationToken;

use super::message::{self, MESSAGE_BYTES};
use super::wire::{Session, Signals};
use super::{Cause, Crawler, Failure};
use crate::catalog::Stdio;

/// What programs need to run and to reach the network. The rest of our environment may hold secrets.
const INHERITED: &str = "HOME LANG LANGUAGE LOGNAME PATH SHELL TERM TMPDIR TZ USER DISPLAY WAYLAND_DISPLAY \
    XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_RUNTIME_DIR XDG_STATE_HOME LC_ALL LC_CTYPE \
    HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy \
    SSL_CERT_DIR SSL_CERT_FILE NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE \
    APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATHEXT PROCESSOR_ARCHITECTURE PROGRAMDATA PROGRAMFILES \
    SYSTEMDRIVE SYSTEMROOT TEMP TMP USERNAME USERPROFILE WINDIR";
const QUEUED_LINES: usize = 1024;
/// How long a child has to end after its stdin closes, and then after SIGTERM.
const EOF_GRACE: Duration = Duration::from_millis(500);
const TERM_GRACE: Duration = Duration::from_secs(1);
const CHECK_INTERVAL: Duration = Duration::from_millis(25);

/// The pipes of a running child. Dropping this ends it.
pub struct Child {
    input: mpsc::Sender<Vec<u8>>,
    pub output: BoxStream<'static, String>,
    /// Cancelled once the child has read its first message, and so is past starting up.
    pub started: CancellationToken,
}

impl Child {
    pub fn spawn(crawler: &Crawler, spec: &Stdio, session: &Arc<Session>) -> Result<Self, Failure> {
        let mut process =
            command(spec).and_then(|mut command| command.spawn()).map_err(|error| not_started(spec, &error))?;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (process.stdin.take(), process.stdout.take(), process.stderr.take())
        else {
            return Err(Failure::closed());
        };
        let mut group = Group { id: process.id(), process };
        let (input, lines) = mpsc::channel(QUEUED_LINES);
        let started = CancellationToken::new();
        let feeding = feed(stdin, lines, started.clone());
        session.signals.stderr.lock().clear();
        let logging = tokio::spawn(keep_tail(stderr, session.signals.clone()));

        let (stop, supervised) = (crawler.stop.clone(), session.clone());
        crawler.tasks.spawn(async move {
            tokio::select! {
                () = feeding => {}
                () = supervised.closed.cancelled() => {}
                () = stop.cancelled() => {}
                _ = group.process.wait() => {}
            }
            let status = group.end().await;
            let log = logging.abort_handle();
            let _ = timeout(EOF_GRACE, logging).await;
            log.abort();
            supervised.end(
                status.map_or_else(Failure::closed, |status| {
                    Cause::Closed.because(format!("the server ended ({status})"))
                }),
            );
        });

        let codec = AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), MESSAGE_BYTES);
        let session = session.clone();
        let output = message::throttled(FramedRead::new(stdout, codec)).flat_map(move |line| {
            let line = line.inspect_err(|_| session.end(message::too_large())).unwrap_or_default();
            futures::stream::iter(message::prepare(&String::from_utf8_lossy(&line)))
        });
        Ok(Self { input, output: output.boxed(), started })
    }

    pub fn send(&self, message: &ClientJsonRpcMessage) -> Result<(), Failure> {
        let mut line = serde_json::to_vec(message).map_err(|error| Cause::Other.because(error))?;
        line.push(b'\n');
        self.input.try_send(line).map_err(|_| Cause::Closed.because("the server does not read its input"))
    }
}

/// The program's name alone, since a command is sometimes written with its arguments.
pub fn program_name(spec: &Stdio) -> &str {
    let is_file = std::path::Path::new(&spec.command).is_file();
    if is_file { &spec.command } else { spec.command.split_whitespace().next().unwrap_or_default() }
}

fn command(spec: &Stdio) -> std::io::Result<Command> {
    // On Windows `npx` is a script, which only a search with PATHEXT finds.
    let mut command =
        if cfg!(windows) { rmcp::transport::which_command(&spec.command)? } else { Command::new(&spec.command) };
    let inherited = INHERITED.split_whitespace().filter_map(|name| Some((name, std::env::var_os(name)?)));
    command.args(&spec.args).env_clear().envs(inherited).envs(&spec.env);
    command.stdin(Pipe::piped()).stdout(Pipe::piped()).stderr(Pipe::piped()).kill_on_drop(true);
    if let Some(folder) = &spec.cwd {
        command.current_dir(folder);
    }
    #[cfg(unix)]
    command.process_group(0);
    Ok(command)
}

fn not_started(spec: &Stdio, error: &std::io::Error) -> Failure {
    let remedy = match &spec.cwd {
        Some(folder) if !folder.is_dir() => "its `cwd` is not a folder",
        _ if program_name(spec) != spec.command => "`command` takes the program alone, and `args` the rest",
        _ => "install it, or give its full path in `command`",
    };
    Cause::Unreachable.because(format!("cannot start {:?}: {error}; {remedy}", program_name(spec)))
}

/// Writes lines until the sender is dropped or the child stops reading.
async fn feed(mut stdin: ChildStdin, mut lines: mpsc::Receiver<Vec<u8>>, started: CancellationToken) {
    loop {
        tokio::select! {
            biased;
            line = lines.recv() => match line {
                Some(line) if stdin.write_all(&line).await.is_ok() => {}
                _ => return,
            },
            () = sleep(CHECK_INTERVAL), if !started.is_cancelled() => {
                #[cfg(unix)]
                if rustix::io::ioctl_fionread(&stdin).is_ok_and(|unread| unread > 0) {
                    continue;
                }
                started.cancel();
            }
        }
    }
}

async fn keep_tail(stderr: ChildStderr, signals: Arc<Signals>) {
    let mut chunks = message::throttled(ReaderStream::new(stderr));
    while let Some(Ok(chunk)) = chunks.next().await {
        signals.log(&chunk);
    }
}

/// A child that leads a process group. Dropping it kills the whole group.
struct Group {
    process: tokio::process::Child,
    #[cfg_attr(not(unix), expect(dead_code))]
    id: Option<u32>,
}

impl Group {
    /// Ends the group, whose stdin is closed. Gives the child's status where it ended by itself.
    async fn end(mut self) -> Option<ExitStatus> {
        let status = timeout(EOF_GRACE, self.process.wait()).await.ok().and_then(Result::ok);
        #[cfg(unix)]
        if let Some(id) = self.pid() {
            use rustix::process::{Signal, kill_process_group, test_kill_process_group};
            let _ = kill_process_group(id, Signal::TERM);
            let emptied = async {
                let _ = self.process.wait().await;
                while test_kill_process_group(id).is_ok() {
                    sleep(CHECK_INTERVAL).await;
                }
            };
            if timeout(TERM_GRACE, emptied).await.is_err() {
                let _ = kill_process_group(id, Signal::KILL);
            }
            self.id = None;
        }
        let _ = self.process.kill().await;
        status
    }

    #[cfg(unix)]
    fn pid(&self) -> Option<rustix::process::Pid> {
        rustix::process::Pid::from_raw(self.id?.try_into().ok()?)
    }
}

#[cfg(unix)]
impl Drop for Group {
    fn drop(&mut self) {
        if let Some(id) = self.pid() {
            let _ = rustix::process::kill_process_group(id, rustix::process::Signal::KILL);
        }
    }
}
