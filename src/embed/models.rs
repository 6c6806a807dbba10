//! Choosing and loading the models that the settings name.

use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;

use super::encoder::Encoder;
use super::{Embedder, Reranker};
use crate::error::{Code, Error, Result};

/// The `[model]` table of `toolscout.toml`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    /// The embedding model: a folder, a name on the Hugging Face hub, or `none`. Unset means the built-in one.
    pub name: Option<String>,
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
        let encoder = match settings.name.as_deref() {
            Some("none") => return Self::default(),
            None => Encoder::shipped(),
            Some(name) => from_folder(Path::new(name)),
        };
        match encoder {
            Ok(encoder) => Self { embedder: Some(Arc::new(encoder)), ..Self::default() },
            Err(error) => Self { failure: Some(error), ..Self::default() },
        }
    }
}

fn from_folder(folder: &Path) -> Result<Encoder> {
    let [config, vocabulary, weights] = Encoder::FILES.map(|name| {
        std::fs::read(folder.join(name)).map_err(|error| Code::Model.because(error).at(folder.join(name).display()))
    });
    Encoder::new([&config?, &vocabulary?, &weights?])
}
