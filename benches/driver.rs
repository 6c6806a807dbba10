//! The parts of the speed benchmark that Python cannot do: calling the library, and offering more
//! load than the service can take. Each reads request bodies from a file and prints JSON.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::{Parser, Subcommand};
use parking_lot::Mutex;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use toolscout::{Caller, Engine, SelectRequest, Settings};

/// More than the service queues, so that it has to refuse.
const MOST_CONNECTIONS: usize = 900;

#[derive(Parser)]
struct Arguments {
    /// Request bodies, one a line
    requests: PathBuf,
    #[command(subcommand)]
    job: Job,
}

#[derive(Subcommand)]
enum Job {
    /// Print the seconds that each request takes through the library
    Library { data_dir: PathBuf, catalog: PathBuf },
    /// Send requests to a port on loopback at a fixed rate, and count the answers by status
    Load { port: u16, rate: f64, seconds: f64 },
}

fn main() -> Result<(), Box<dyn Error>> {
    if std::env::args().any(|argument| argument == "--bench") {
        println!("run benches/speed instead; see docs/benchmarks.md");
        return Ok(());
    }
    let Arguments { requests, job } = Arguments::parse();
    let bodies = std::fs::read_to_string(requests)?;
    match job {
        Job::Library { data_dir, catalog } => println!("{}", json!(time_library(&bodies, data_dir, catalog)?)),
        Job::Load { port, rate, seconds } => {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            println!("{}", json!(runtime.block_on(offer_load(&bodies, port, rate, seconds))));
        }
    }
    Ok(())
}

fn time_library(bodies: &str, data_dir: PathBuf, catalog: PathBuf) -> Result<Vec<f64>, Box<dyn Error>> {
    let mut settings = Settings { data_dir: Some(data_dir), ..Settings::default() };
    settings.files.catalogs.push(catalog);
    let engine = Engine::open(settings)?;
    engine.wait_until_current(|_, _| {})?;
    let time = |body| {
        let request: SelectRequest = serde_json::from_str(body)?;
        let started = Instant::now();
        engine.select(&Caller::operator(), &request)?;
        Ok(started.elapsed().as_secs_f64())
    };
    bodies.lines().map(time).collect()
}

/// Status 0 counts requests that got no answer.
async fn offer_load(bodies: &str, port: u16, rate: f64, seconds: f64) -> BTreeMap<u16, usize> {
    let message = |body: &str| {
        format!("POST /v1/select HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n{body}", body.len())
    };
    let messages: Vec<Arc<str>> = bodies.lines().map(|body| message(body).into()).collect();
    let idle = Arc::new(Mutex::new(Vec::new()));
    let (mut exchanges, mut counts) = (JoinSet::new(), BTreeMap::new());
    let mut count =
        |status: Result<Option<u16>, _>| *counts.entry(status.ok().flatten().unwrap_or(0)).or_default() += 1;
    let started = tokio::time::Instant::now();
    for (sent, message) in messages.iter().cycle().take((rate * seconds) as usize).enumerate() {
        let due = started + Duration::from_secs_f64(sent as f64 / rate);
        if due > tokio::time::Instant::now() {
            tokio::time::sleep_until(due).await;
        }
        std::iter::from_fn(|| exchanges.try_join_next()).for_each(&mut count);
        if exchanges.len() >= MOST_CONNECTIONS {
            exchanges.join_next().await.into_iter().for_each(&mut count);
        }
        let (message, idle) = (message.clone(), idle.clone());
        exchanges.spawn(async move {
            let reused = idle.lock().pop();
            let mut stream = match reused {
                Some(stream) => stream,
                None => TcpStream::connect(("127.0.0.1", port)).await.ok()?,
            };
            let status =
                tokio::time::timeout(Duration::from_secs(30), exchange(&mut stream, &message)).await.ok()??;
            idle.lock().push(stream);
            Some(status)
        });
    }
    while let Some(status) = exchanges.join_next().await {
        count(status);
    }
    counts
}

/// A bare client, since the load shares its cores with the service.
async fn exchange(stream: &mut TcpStream, message: &str) -> Option<u16> {
    stream.write_all(message.as_bytes()).await.ok()?;
    let mut answer = Vec::with_capacity(8192);
    loop {
        stream.read_buf(&mut answer).await.ok().filter(|&read| read > 0)?;
        if let Some(head_length) = answer.windows(4).position(|bytes| bytes == b"\r\n\r\n") {
            let head = str::from_utf8(&answer[..head_length]).ok()?;
            let body_length: usize =
                head.lines().find_map(|line| line.strip_prefix("content-length: "))?.parse().ok()?;
            if answer.len() >= head_length + 4 + body_length {
                return head.split(' ').nth(1)?.parse().ok();
            }
        }
    }
}
