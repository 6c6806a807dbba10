//! Choosing and loading the models that the settings name.

use std::sync::Arc;

use serde::Deserialize;

use super::encoder::Encoder;
use super::endpoint::Endpoint;
use super::files::ModelFiles;
use super::{Embedder, Encoded, Reranker, onnx};
use crate::error::{Error, Result};

/// The `[model]` table of `toolscout.toml`.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    /// The embedding model: a folder, a name on the Hugging Face hub or at `endpoint`, or `none`.
    /// Unset means the built-in one.
    pub name: Option<String>,
    /// The URL of an OpenAI-compatible embeddings route, such as `http://localhost:11434/v1/embeddings`.
    pub endpoint: Option<String>,
    /// The bearer token for `endpoint`.
    pub api_key: Option<String>,
    /// Put in front of each request, for models that expect one, such as E5's `query: `.
    pub request_prefix: String,
    /// Put in front of each tool's text, such as E5's `passage: `.
    pub tool_prefix: String,
    /// A cross-encoder that rescores the best candidates: a folder or a name on the hub.
    pub reranker: Option<String>,
}

/// The models in use. A model that failed to load is absent, and search goes on without it.
#[derive(Clone, Default)]
pub struct Models {
    pub embedder: Option<Arc<dyn Embedder>>,
    pub reranker: Option<Arc<dyn Reranker>>,
    /// Why a model that the settings name is absent.
    pub failure: Option<Error>,
}

impl Models {
    pub fn load(settings: &ModelSettings) -> Self {
        let embedder = load_embedder(settings).map_err(|error| {
            let remedy = "Correct the model's name or folder, or leave it unset to use the built-in model";
            error.code.because(format!(
                "cannot load the model {}: {error}. {remedy}",
                settings.name.as_deref().unwrap_or_default()
            ))
        });
        let reranker = settings
            .reranker
            .as_deref()
            .map(|name| onnx::reranker(name).map_err(|error| error.at(format!("cannot load the reranker {name}"))));
        let reranker = reranker.transpose();
        let failure = embedder.as_ref().err().or(reranker.as_ref().err()).cloned();
        Self { embedder: embedder.ok().flatten(), reranker: reranker.ok().flatten(), failure }
    }
}

fn load_embedder(settings: &ModelSettings) -> Result<Option<Arc<dyn Embedder>>> {
    let model: Arc<dyn Embedder> = match (settings.name.as_deref(), &settings.endpoint) {
        (Some("none"), _) => return Ok(None),
        (name, Some(url)) => Arc::new(Endpoint::new(url, name, settings.api_key.clone())?),
        (None, None) => Arc::new(Encoder::shipped()?),
        (Some(name), None) => load_named(name)?,
    };
    if settings.request_prefix.is_empty() && settings.tool_prefix.is_empty() {
        return Ok(Some(model));
    }
    let (request, tool) = (settings.request_prefix.clone(), settings.tool_prefix.clone());
    Ok(Some(Arc::new(Prefixed { id: format!("{} after {tool:?}", model.id()), model, request, tool })))
}

/// Uncased BERT models with mean pooling run built in. All others need ONNX Runtime.
fn load_named(name: &str) -> Result<Arc<dyn Embedder>> {
    if let Some(listed) = onnx::listed_embedder(name) {
        return listed;
    }
    let files = ModelFiles::new(name)?;
    if files.pools_by_mean()? && Encoder::can_run(&files)? {
        let [config, vocabulary, weights] = Encoder::FILES.map(|file| files.read(file));
        return Ok(Arc::new(Encoder::new([&config?, &vocabulary?, &weights?])?));
    }
    onnx::embedder(&files)
}

struct Prefixed {
    id: String,
    model: Arc<dyn Embedder>,
    request: String,
    tool: String,
}

/// Token spans would point into the prefixed text, so only the pooled vector is passed on.
fn pooled(encoded: Encoded) -> Encoded {
    Encoded::pooled(encoded.vector)
}

impl Embedder for Prefixed {
    fn id(&self) -> &str {
        &self.id
    }

    fn is_local(&self) -> bool {
        self.model.is_local()
    }

    fn expect_width(&self, width: usize) {
        self.model.expect_width(width);
    }

    fn embed_request(&self, text: &str) -> Result<Encoded> {
        self.model.embed_request(&format!("{}{text}", self.request)).map(pooled)
    }

    fn embed_tools(&self, texts: &[&str]) -> Result<Vec<Encoded>> {
        let texts: Vec<String> = texts.iter().map(|text| format!("{}{text}", self.tool)).collect();
        Ok(self
            .model
            .embed_tools(&texts.iter().map(String::as_str).collect::<Vec<_>>())?
            .into_iter()
            .map(pooled)
            .collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::embed::Vector;

    #[test]
    #[ignore = "needs ONNX Runtime and the model hub"]
    fn the_built_in_runner_agrees_with_onnx_runtime() {
        let ours = load_named("sentence-transformers/all-MiniLM-L6-v2").unwrap();
        let reference = load_named("Xenova/all-MiniLM-L6-v2").unwrap();
        for words in [1, 7, 15, 16, 40, 100] {
            let sentence = "Find the Café's opening hours, then book_table for 4 people tonight";
            let text = sentence.split(' ').cycle().take(words * 2 / 3 + 1).collect::<Vec<_>>().join(" ");
            let [ours, reference] =
                [&ours, &reference].map(|model| Vector::new(&model.embed_request(&text).unwrap().vector).unwrap());
            // Both are int8, each with its own rounding.
            assert!(ours.cosine(&reference) > 0.98, "{} for {text}", ours.cosine(&reference));
        }
    }
}
