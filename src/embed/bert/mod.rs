//! A BERT forward pass for one text, in int8 on rten's kernels.
//!
//! A request is a few dozen tokens, so a graph runtime spends most of its time between operators.
//! Here each layer is four matrix products with everything else fused around them. Activations are
//! quantised token by token and nothing is batched, so a text's vectors depend on that text alone.

mod attention;
mod linear;
mod weights;

use std::cell::RefCell;

use rayon::{ThreadPool, ThreadPoolBuilder};
use rten_simd::SimdOp;
use rten_vecmath::{Normalize, NormalizeOptions, Sum, SumSquareSub};
use serde::Deserialize;

use attention::Attention;
use linear::{Finish, Linear};

use weights::{Quantised, Weights};

/// The fields of a Hugging Face `config.json` that shape the network.
#[derive(Deserialize)]
pub struct Config {
    model_type: String,
    hidden_act: String,
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_hidden_layers: usize,
    layer_norm_eps: f32,
}

pub struct Bert {
    config: Config,
    words: Quantised,
    positions: Quantised,
    token_types: Quantised,
    input_norm: LayerNorm,
    layers: Vec<Layer>,
}

struct Layer {
    query_key_value: Linear,
    attention_output: Linear,
    attention_norm: LayerNorm,
    expand: Linear,
    contract: Linear,
    output_norm: LayerNorm,
}

/// Buffers that one thread reuses from text to text.
#[derive(Default)]
struct Scratch {
    linear: linear::Scratch,
    attention: Vec<f32>,
    wide: Vec<f32>,
    context: Vec<f32>,
}

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
    static LONE_THREAD: Option<ThreadPool> = ThreadPoolBuilder::new().num_threads(1).build().ok();
}

impl Bert {
    /// Reads a safetensors file. Matrices may be `F32`, or `I8` with row scales in `<name>.scale`.
    pub fn load(config: Config, safetensors: &[u8]) -> Result<Self, String> {
        let (width, inner) = (config.hidden_size, config.intermediate_size);
        let head_width = width.checked_div(config.num_attention_heads).unwrap_or(0);
        let fits_kernels = width.is_multiple_of(64) && inner.is_multiple_of(64) && inner > 0 && head_width > 0 && head_width.is_multiple_of(8);
        if config.model_type != "bert" || config.hidden_act != "gelu" || !fits_kernels {
            return Err("only BERT models with GELU and widths that are multiples of 64 run built in".into());
        }
        let weights = Weights::parse(safetensors)?;
        let layer = |index: usize| -> Result<Layer, String> {
            let name = |part: &str| format!("encoder.layer.{index}.{part}");
            let projections = ["query", "key", "value"].map(|part| name(&format!("attention.self.{part}")));
            Ok(Layer {
                query_key_value: Linear::load(&weights, &projections, width, width)?,
                attention_output: Linear::load(&weights, &[name("attention.output.dense")], width, width)?,
                attention_norm: LayerNorm::load(&weights, &name("attention.output.LayerNorm"), &config)?,
                expand: Linear::load(&weights, &[name("intermediate.dense")], width, inner)?,
                contract: Linear::load(&weights, &[name("output.dense")], inner, width)?,
                output_norm: LayerNorm::load(&weights, &name("output.LayerNorm"), &config)?,
            })
        };
        Ok(Self {
            words: weights.matrix("embeddings.word_embeddings.weight", width)?,
            positions: weights.matrix("embeddings.position_embeddings.weight", width)?,
            token_types: weights.matrix("embeddings.token_type_embeddings.weight", width)?,
            input_norm: LayerNorm::load(&weights, "embeddings.LayerNorm", &config)?,
            layers: (0..config.num_hidden_layers).map(layer).collect::<Result<_, _>>()?,
            config,
        })
    }

    /// The length of a token vector.
    pub fn width(&self) -> usize {
        self.config.hidden_size
    }

    pub fn max_tokens(&self) -> usize {
        self.positions.scales.len()
    }

    pub fn vocabulary_size(&self) -> usize {
        self.words.scales.len()
    }

    /// One vector for each token, back to back. The ids must fit the vocabulary and `max_tokens`.
    pub fn forward(&self, token_ids: &[u32]) -> Vec<f32> {
        let run = || SCRATCH.with_borrow_mut(|scratch| self.run(token_ids, scratch));
        // rten spreads each product over the current rayon pool, which at this size costs more than it saves.
        if rayon::current_num_threads() == 1 {
            return run();
        }
        LONE_THREAD.with(|pool| pool.as_ref().map_or_else(run, |pool| pool.install(run)))
    }

    fn run(&self, token_ids: &[u32], scratch: &mut Scratch) -> Vec<f32> {
        let Scratch { linear, attention, wide, context } = scratch;
        let width = self.width();
        let mut hidden = vec![0.0; token_ids.len() * width];
        for (position, (row, &id)) in hidden.chunks_exact_mut(width).zip(token_ids).enumerate() {
            self.words.add_row(id as usize, row);
            self.positions.add_row(position, row);
            self.token_types.add_row(0, row);
        }
        self.input_norm.apply(&mut hidden);

        let context = grown(context, hidden.len());
        for layer in &self.layers {
            let query_key_value = grown(wide, 3 * hidden.len());
            layer.query_key_value.apply(&hidden, query_key_value, Finish::Store, linear);
            let heads = self.config.num_attention_heads;
            Attention { query_key_value, context, width, heads, scratch: attention }.dispatch();
            layer.attention_output.apply(context, &mut hidden, Finish::Add, linear);
            layer.attention_norm.apply(&mut hidden);

            let expanded = grown(wide, token_ids.len() * self.config.intermediate_size);
            layer.expand.apply(&hidden, expanded, Finish::Gelu, linear);
            layer.contract.apply(expanded, &mut hidden, Finish::Add, linear);
            layer.output_norm.apply(&mut hidden);
        }
        hidden
    }
}

/// The first `length` items of a buffer that never shrinks, with whatever they held.
fn grown<T: Copy + Default>(buffer: &mut Vec<T>, length: usize) -> &mut [T] {
    if buffer.len() < length {
        buffer.resize(length, T::default());
    }
    &mut buffer[..length]
}

struct LayerNorm {
    gain: Vec<f32>,
    bias: Vec<f32>,
    epsilon: f32,
}

impl LayerNorm {
    fn load(weights: &Weights<'_>, name: &str, config: &Config) -> Result<Self, String> {
        Ok(Self {
            gain: weights.floats(&format!("{name}.weight"), config.hidden_size)?,
            bias: weights.floats(&format!("{name}.bias"), config.hidden_size)?,
            epsilon: config.layer_norm_eps,
        })
    }

    fn apply(&self, rows: &mut [f32]) {
        let width = self.gain.len();
        for row in rows.chunks_exact_mut(width) {
            let mean = Sum::new(row).dispatch() / width as f32;
            let variance = SumSquareSub::new(row, mean).dispatch() / width as f32;
            let options = NormalizeOptions {
                pre_scale_bias: mean,
                scale: (variance + self.epsilon).sqrt().recip(),
                element_scale: Some(&self.gain),
                bias: 0.0,
                element_bias: Some(&self.bias),
            };
            Normalize::new_mut(row, options).dispatch();
        }
    }
}
