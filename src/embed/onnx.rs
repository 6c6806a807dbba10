//! Embedders and rerankers that fastembed runs on ONNX Runtime.

use std::sync::Arc;

use fastembed::{
    InitOptionsUserDefined, OnnxSource, Pooling, RerankInitOptionsUserDefined, TextEmbedding, TextRerank,
    TokenizerFiles, UserDefinedEmbeddingModel, UserDefinedRerankingModel,
};
use parking_lot::Mutex;

use super::files::ModelFiles;
use super::{Embedder, Encoded, Reranker, start_of};
use crate::catalog::Fingerprint;
use crate::error::{Code, Error, Result};

const MAX_TOKENS: usize = 256;
/// Where a model that fastembed does not list may keep its graph, in order of preference.
const GRAPH_FILES: [&str; 4] = ["model.onnx", "onnx/model.onnx", "model_quantized.onnx", "onnx/model_quantized.onnx"];

struct OnnxEmbedder {
    id: String,
    model: Mutex<TextEmbedding>,
}

struct OnnxReranker(Mutex<TextRerank>);

/// The model that fastembed lists under this hub name or its own, such as `BGESmallENV15`.
pub fn listed_embedder(name: &str) -> Option<Result<Arc<dyn Embedder>>> {
    let listed = TextEmbedding::list_supported_models().into_iter();
    let named = listed.filter(|info| {
        info.model_code.eq_ignore_ascii_case(name) || format!("{:?}", info.model).eq_ignore_ascii_case(name)
    });
    // One repository can hold a full and a quantised graph; the full one has the shorter name.
    let info = named.min_by_key(|info| (info.model_file.len(), info.model_file.clone()))?;
    let load = || {
        load_runtime()?;
        let files = ModelFiles::new(&info.model_code)?;
        let mut model = UserDefinedEmbeddingModel::new(files.read(&info.model_file)?, tokenizer_files(&files)?);
        for file in &info.additional_files {
            model = model.with_external_initializer(file.rsplit('/').next().unwrap_or(file).into(), files.read(file)?);
        }
        model.pooling = TextEmbedding::get_default_pooling_method(&info.model);
        model.output_key.clone_from(&info.output_key);
        start(model)
    };
    Some(load())
}

pub fn embedder(files: &ModelFiles) -> Result<Arc<dyn Embedder>> {
    let graph = graph_file(files)?;
    load_runtime()?;
    let pooling = if files.pools_by_mean()? { Pooling::Mean } else { Pooling::Cls };
    start(UserDefinedEmbeddingModel::new(files.read(graph)?, tokenizer_files(files)?).with_pooling(pooling))
}

fn start(model: UserDefinedEmbeddingModel) -> Result<Arc<dyn Embedder>> {
    let weights = model.external_initializers.iter().map(|file| &file.buffer).chain([&model.onnx_file]);
    let id = format!(
        "onnx {:?} {}",
        model.pooling,
        weights.map(|bytes| Fingerprint::of(bytes).to_string()).collect::<String>()
    );
    let options = InitOptionsUserDefined::new().with_max_length(MAX_TOKENS);
    Ok(Arc::new(OnnxEmbedder { id, model: Mutex::new(TextEmbedding::try_new_from_user_defined(model, options)?) }))
}

pub fn reranker(name: &str) -> Result<Arc<dyn Reranker>> {
    load_runtime()?;
    let files = ModelFiles::new(name)?;
    let graph =
        match TextRerank::list_supported_models().into_iter().find(|info| info.model_code.eq_ignore_ascii_case(name)) {
            Some(info) => {
                info.additional_files.iter().try_for_each(|file| files.path(file).map(drop))?;
                files.path(&info.model_file)?
            }
            None => files.path(graph_file(&files)?)?,
        };
    let model = UserDefinedRerankingModel::new(OnnxSource::File(graph), tokenizer_files(&files)?);
    let options = RerankInitOptionsUserDefined::new().with_max_length(MAX_TOKENS);
    Ok(Arc::new(OnnxReranker(Mutex::new(TextRerank::try_new_from_user_defined(model, options)?))))
}

fn graph_file(files: &ModelFiles) -> Result<&'static str> {
    files.path("config.json")?;
    for file in GRAPH_FILES {
        if files.find(file)?.is_some() {
            return Ok(file);
        }
    }
    Err(Code::Model.because("it has no model.onnx or onnx/model.onnx"))
}

fn tokenizer_files(files: &ModelFiles) -> Result<TokenizerFiles> {
    Ok(TokenizerFiles {
        tokenizer_file: files.read("tokenizer.json")?,
        config_file: files.read("config.json")?,
        special_tokens_map_file: files.read("special_tokens_map.json")?,
        tokenizer_config_file: files.read("tokenizer_config.json")?,
    })
}

/// Left to itself, ort panics when the library is missing.
fn load_runtime() -> Result<()> {
    #[cfg(feature = "load-onnxruntime")]
    {
        use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
        let library = format!("{DLL_PREFIX}onnxruntime{DLL_SUFFIX}");
        let path = std::env::var_os("ORT_DYLIB_PATH").unwrap_or_else(|| library.clone().into());
        let _loaded = ort::init_from(path).map_err(|error| {
            Code::Model.because(format!("it needs ONNX Runtime; set ORT_DYLIB_PATH to the path of {library} ({error})"))
        })?;
    }
    Ok(())
}

impl Embedder for OnnxEmbedder {
    fn id(&self) -> &str {
        &self.id
    }

    fn embed_request(&self, text: &str) -> Result<Encoded> {
        let mut model = self.model.lock();
        let vector = model.embed([start_of(text, MAX_TOKENS)], None)?.pop().unwrap_or_default();
        // A fair release lets a waiting query in between two tools of a backlog.
        parking_lot::MutexGuard::unlock_fair(model);
        Ok(Encoded::pooled(vector))
    }
}

impl Reranker for OnnxReranker {
    fn score(&self, request: &str, tools: &[&str]) -> Result<Vec<f32>> {
        let mut scores = vec![0.0; tools.len()];
        for result in self.0.lock().rerank(start_of(request, MAX_TOKENS), tools, false, Some(1))? {
            scores[result.index] = 1.0 / (1.0 + (-result.score).exp());
        }
        Ok(scores)
    }
}

impl From<fastembed::Error> for Error {
    fn from(error: fastembed::Error) -> Self {
        Code::Model.because(error)
    }
}
