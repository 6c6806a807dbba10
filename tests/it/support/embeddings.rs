//! A stand-in for an OpenAI-compatible embeddings endpoint.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::{Json, Router, routing};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::Sandbox;

pub const API_KEY: &str = "marker-key-of-the-endpoint";

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Behaviour {
    /// Counts each word in one of 64 places.
    #[default]
    Sound,
    Zeros,
    WrongSize,
    Slow(Duration),
}

#[derive(Default)]
struct Seen {
    behaviour: Behaviour,
    texts: Vec<String>,
}

pub struct Embeddings {
    url: String,
    seen: Arc<Mutex<Seen>>,
    _runtime: tokio::runtime::Runtime,
}

impl Embeddings {
    pub fn start() -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let (url, seen) = (format!("http://{}/v1", listener.local_addr().unwrap()), Arc::default());
        let router = Router::new().route("/v1/embeddings", routing::post(embed)).with_state(Arc::clone(&seen));
        runtime.spawn(async { axum::serve(listener, router).await });
        Self { url, seen, _runtime: runtime }
    }

    /// Writes a `toolscout.toml` that uses this endpoint.
    pub fn config(&self, sandbox: &Sandbox, model: &str) -> String {
        sandbox.write(
            "toolscout.toml",
            format!("[model]\nname = {model:?}\nendpoint = {:?}\napi_key = {API_KEY:?}\n", self.url),
        )
    }

    pub fn behave(&self, behaviour: Behaviour) {
        self.seen.lock().behaviour = behaviour;
    }

    /// The texts that it was sent since the last call.
    pub fn take_texts(&self) -> Vec<String> {
        std::mem::take(&mut self.seen.lock().texts)
    }
}

async fn embed(State(seen): State<Arc<Mutex<Seen>>>, headers: HeaderMap, Json(request): Json<Value>) -> Json<Value> {
    assert_eq!(headers["authorization"], format!("Bearer {API_KEY}"));
    let texts: Vec<String> = serde_json::from_value(request["input"].clone()).unwrap();
    let behaviour = seen.lock().behaviour;
    seen.lock().texts.extend(texts.iter().cloned());
    if let Behaviour::Slow(delay) = behaviour {
        tokio::time::sleep(delay).await;
    }
    let vector = |text: &str| {
        let mut counts = vec![0.0; if behaviour == Behaviour::WrongSize { 48 } else { 64 }];
        for word in
            text.to_lowercase().split(|character: char| !character.is_alphanumeric()).filter(|word| word.len() > 2)
        {
            let mut hasher = DefaultHasher::new();
            (word, request["model"].as_str()).hash(&mut hasher);
            let place = hasher.finish() as usize % counts.len();
            counts[place] += if behaviour == Behaviour::Zeros { 0.0 } else { 1.0 };
        }
        counts
    };
    let data: Vec<_> = texts
        .iter()
        .enumerate()
        .rev()
        .map(|(index, text)| json!({"index": index, "embedding": vector(text)}))
        .collect();
    Json(json!({"data": data}))
}
