//! An OpenAI-compatible embeddings route.

use std::io::Read;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use reqwest::blocking::Client;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::{Embedder, Encoded, Vector, http_failure, start_of};
use crate::catalog::Fingerprint;
use crate::error::{Code, Error, Result};

/// A host waits for its selection, and a lexical answer beats a late one.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
const BATCH_TIMEOUT: Duration = Duration::from_secs(120);
/// After a request fails, the next ones go without the endpoint for this long.
const REST: Duration = Duration::from_secs(2);
/// Keeps ordinary text within the 512 tokens of small models.
const MAX_TOKENS: usize = 96;
const ANSWER_BYTES: u64 = 64 << 20;

pub struct Endpoint {
    id: String,
    url: Url,
    model: String,
    api_key: Option<String>,
    client: Client,
    width: OnceLock<usize>,
    last_failure: Mutex<Option<(Instant, Error)>>,
}

#[derive(Deserialize)]
struct Answer {
    data: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl Endpoint {
    pub fn new(url: &str, model: Option<&str>, api_key: Option<String>) -> Result<Self> {
        let mut url =
            Url::parse(url).map_err(|error| Code::Model.because(format!("`model.endpoint` is not a URL: {error}")))?;
        if !url.path().ends_with("/embeddings") {
            url.set_path(&format!("{}/embeddings", url.path().trim_end_matches('/')));
        }
        let model = model.ok_or_else(|| Code::Model.because("`model.endpoint` needs `model.name` beside it"))?;
        Ok(Self {
            // The address may hold a secret, and the id is stored.
            id: format!(
                "endpoint {model} {}",
                Fingerprint::of(format!("{}{}", url.origin().ascii_serialization(), url.path()))
            ),
            client: Client::builder().build().map_err(http_failure)?,
            model: model.into(),
            width: OnceLock::new(),
            last_failure: Mutex::default(),
            url,
            api_key,
        })
    }

    fn embed(&self, texts: &[&str], timeout: Duration) -> Result<Vec<Encoded>> {
        let checked = || {
            let vectors = self.post(texts, timeout)?;
            if vectors.len() != texts.len() {
                return Err(Code::Model.because(format!(
                    "it gave {} vectors for {} texts",
                    vectors.len(),
                    texts.len()
                )));
            }
            let width = self.width.get().copied().or(vectors.first().map(Vec::len)).unwrap_or_default();
            for vector in &vectors {
                Vector::new(vector)?;
                if vector.len() != width {
                    return Err(Code::Model
                        .because(format!("it gave a vector of {} values where others have {width}", vector.len())));
                }
            }
            self.expect_width(width);
            Ok(vectors.into_iter().map(Encoded::pooled).collect())
        };
        checked().map_err(|error| error.at("the embeddings endpoint"))
    }

    fn post(&self, texts: &[&str], timeout: Duration) -> Result<Vec<Vec<f32>>> {
        let input: Vec<&str> = texts.iter().map(|text| start_of(text, MAX_TOKENS)).collect();
        let mut request =
            self.client.post(self.url.clone()).timeout(timeout).json(&json!({"model": self.model, "input": input}));
        if let Some(key) = &self.api_key {
            request = request.bearer_auth(key);
        }
        // The body of a refusal is left out, since providers quote the key in it.
        let response = request.send().and_then(|response| response.error_for_status()).map_err(http_failure)?;
        let mut answer: Answer = serde_json::from_reader(std::io::BufReader::new(response.take(ANSWER_BYTES)))
            .map_err(|_| {
                Code::Model.because(r#"its answer is not of the form {"data": [{"embedding": [numbers]}]}"#)
            })?;
        answer.data.sort_by_key(|item| item.index);
        Ok(answer.data.into_iter().map(|item| item.embedding).collect())
    }
}

impl Embedder for Endpoint {
    fn id(&self) -> &str {
        &self.id
    }

    fn is_local(&self) -> bool {
        false
    }

    fn expect_width(&self, width: usize) {
        self.width.get_or_init(|| width);
    }

    fn embed_request(&self, text: &str) -> Result<Encoded> {
        if let Some((_, error)) = self.last_failure.lock().as_ref().filter(|(when, _)| when.elapsed() < REST) {
            return Err(error.clone());
        }
        let encoded = self
            .embed(&[text], REQUEST_TIMEOUT)
            .inspect_err(|error| *self.last_failure.lock() = Some((Instant::now(), error.clone())));
        Ok(encoded?.pop().unwrap_or_default())
    }

    fn embed_tools(&self, texts: &[&str]) -> Result<Vec<Encoded>> {
        self.embed(texts, BATCH_TIMEOUT)
    }
}
