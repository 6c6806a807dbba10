//! Running the real binary in a scratch folder.

pub mod embeddings;
pub mod mock;

use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const ADMIN_KEY: &str = "admin-key-for-the-tests-0123456789";
/// Generous, since it only bounds a test that is failing anyway.
const PATIENCE: Duration = Duration::from_secs(90);

/// A file of the repository.
pub fn repository(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

pub fn demo_catalog() -> String {
    repository("datasets/demo/catalog.jsonl")
}

/// A tool without parameters.
pub fn tool(name: &str, description: &str) -> Value {
    json!({"name": name, "description": description, "inputSchema": {"type": "object", "properties": {}}})
}

/// A tool without parameters, whose server gives these hints.
pub fn annotated(name: &str, description: &str, annotations: Value) -> Value {
    let mut definition = tool(name, description);
    definition["annotations"] = annotations;
    definition
}

/// The `name` of each tool in an answer.
pub fn names(answer: &Value) -> Vec<&str> {
    let tools = answer["tools"].as_array().unwrap_or_else(|| panic!("no tools in {answer}"));
    tools.iter().map(|tool| tool["name"].as_str().unwrap()).collect()
}

/// Polls until `probe` gives something.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// A home, working and data folder of its own.
///
/// With `TEST_POSTGRES_URL` set, it also gets a PostgreSQL schema of its own, and so the same tests
/// run against the other store.
pub struct Sandbox {
    folder: TempDir,
    pub database: Option<String>,
}

impl Sandbox {
    pub fn new() -> Self {
        Self { database: std::env::var("TEST_POSTGRES_URL").ok().map(|url| fresh_schema(&url)), ..Self::on_sqlite() }
    }

    /// For tests of the data folder itself.
    pub fn on_sqlite() -> Self {
        Self { folder: TempDir::new().unwrap(), database: None }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn data_dir(&self) -> PathBuf {
        self.path("data")
    }

    /// Writes a file in one step, and returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let (path, draft) = (self.path(name), self.path("draft"));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&draft, content).unwrap();
        std::fs::rename(draft, &path).unwrap();
        path.to_str().unwrap().into()
    }

    /// Writes `catalog.jsonl` from pairs of a server id and its tools.
    pub fn catalog(&self, servers: &[(&str, Vec<Value>)]) -> String {
        let lines = servers.iter().map(|(server, tools)| format!("{}\n", json!({"server": server, "tools": tools})));
        self.write("catalog.jsonl", lines.collect::<String>())
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_toolscout"));
        command.args(arguments);
        command
    }

    /// Any program, with the environment that toolscout gets here.
    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("TOOLSCOUT_") || name.starts_with("XDG_"))
        {
            command.env_remove(name);
        }
        command.current_dir(self.folder.path()).stdin(Stdio::null()).env("HOME", self.folder.path());
        command.env("TOOLSCOUT_DATA_DIR", self.data_dir()).env("TOOLSCOUT_ADMIN_KEY", ADMIN_KEY);
        command.envs(self.database.iter().map(|url| ("TOOLSCOUT_DATABASE", url)));
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Finished {
        Finished::of(&mut self.command(arguments))
    }

    /// Starts `serve` with these further arguments on a free port.
    pub fn serve(&self, arguments: &[&str]) -> Service {
        self.start(self.command(&["serve", "--listen", "127.0.0.1:0"]).args(arguments))
    }

    /// Starts a `serve` command and waits until it listens.
    pub fn start(&self, command: &mut Command) -> Service {
        let (file, log) =
            tempfile::Builder::new().suffix(".log").tempfile_in(self.folder.path()).unwrap().keep().unwrap();
        let child = command.stdout(Stdio::null()).stderr(file).spawn().unwrap();
        let client = Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE).build().unwrap();
        let mut service = Service { child, log, client, url: String::new() };
        service.url = wait_for("the service to listen", || {
            let log = service.log();
            assert!(service.child.try_wait().unwrap().is_none(), "the service ended:\n{log}");
            log.split_once("listening on ")?.1.split_once('\n').map(|(url, _)| url.to_owned())
        });
        service
    }
}

/// A URL for a new, empty schema in the database at `url`.
pub fn fresh_schema(url: &str) -> String {
    let schema = format!("test_{:x}", rand::random::<u64>());
    Finished::of(Command::new("psql").args([url, "-c", &format!("CREATE SCHEMA {schema}")])).success();
    format!("{url}{}options=-csearch_path%3D{schema}", if url.contains('?') { '&' } else { '?' })
}

/// A command that has ended.
#[derive(Debug)]
pub struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// The stdout of a command that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.success()).unwrap()
    }

    /// The stderr of a command that must have failed.
    #[track_caller]
    pub fn failure(self) -> String {
        assert!(matches!(self.code, Some(1 | 2)), "{self:?}");
        self.stderr
    }
}

/// A running `toolscout serve`. Dropping it stops it.
pub struct Service {
    child: Child,
    log: PathBuf,
    client: Client,
    pub url: String,
}

/// An HTTP answer. A body that is not JSON becomes a JSON string.
#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: reqwest::header::HeaderMap,
    pub body: Value,
}

impl Answer {
    pub fn of(request: RequestBuilder) -> Self {
        let response = request.send().unwrap();
        let (status, headers, text) =
            (response.status().as_u16(), response.headers().clone(), response.text().unwrap());
        Self { status, headers, body: serde_json::from_str(&text).unwrap_or(Value::String(text)) }
    }

    /// The body of an answer that must be a success.
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!((200..300).contains(&self.status), "{} {}", self.status, self.body);
        self.body
    }

    /// The message of an answer that must be this error.
    #[track_caller]
    pub fn error(self, status: u16, code: &str) -> String {
        assert_eq!((self.status, &self.body["error"]["code"]), (status, &json!(code)), "{}", self.body);
        self.body["error"]["message"].as_str().unwrap().into()
    }
}

impl Service {
    /// A request without a key.
    pub fn anonymous(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }

    /// A request with the admin key, as are those of the methods below.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.anonymous(method, path).bearer_auth(ADMIN_KEY)
    }

    pub fn get(&self, path: &str) -> Answer {
        Answer::of(self.request(Method::GET, path))
    }

    pub fn post(&self, path: &str, body: Value) -> Answer {
        Answer::of(self.request(Method::POST, path).json(&body))
    }

    pub fn put(&self, path: &str, body: Value) -> Answer {
        Answer::of(self.request(Method::PUT, path).json(&body))
    }

    pub fn delete(&self, path: &str) -> Answer {
        Answer::of(self.request(Method::DELETE, path))
    }

    #[track_caller]
    pub fn select(&self, request: Value) -> Value {
        self.post("/v1/select", request).ok()
    }

    /// Waits until the catalog has exactly this many tools, all embedded.
    #[track_caller]
    pub fn with_tools(self, count: usize) -> Self {
        self.wait_for_tools(count);
        self
    }

    #[track_caller]
    pub fn wait_for_tools(&self, count: usize) {
        wait_until(&format!("{count} embedded tools"), || {
            let status = self.get("/v1/status").ok();
            status["tools"] == count && status["pending_embeddings"] == 0
        });
    }

    /// All that it has written to stderr.
    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Sends a signal by name, such as `TERM` or `STOP`.
    pub fn signal(&self, name: &str) {
        Command::new("sh").args(["-c", &format!("kill -s {name} {}", self.pid())]).status().unwrap();
    }

    /// Sends a signal and waits for the process to end.
    pub fn stop_with(&mut self, signal: &str) -> ExitStatus {
        self.signal(signal);
        self.child.wait().unwrap()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        if self.child.try_wait().unwrap().is_none() {
            self.signal("CONT");
            self.stop_with("TERM");
        }
        if std::thread::panicking() {
            eprintln!("the service's log:\n{}", std::fs::read_to_string(&self.log).unwrap_or_default());
        }
    }
}

/// Compares a generated file with the committed one. With `UPDATE_GENERATED` set, it writes it first.
#[track_caller]
pub fn assert_generated(path: &str, generated: &str) {
    if std::env::var_os("UPDATE_GENERATED").is_some() {
        std::fs::write(repository(path), generated).unwrap();
    }
    let committed = std::fs::read_to_string(repository(path)).unwrap_or_default();
    assert!(committed == generated, "{path} is out of date; run the tests with UPDATE_GENERATED=1");
}
