//! A BERT forward pass for one text, in int8 on rten's kernels.
//!
//! A request is a few dozen tokens, so a graph runtime spends most of its time between operators.
//! Here each layer is four matrix products with everything else fused around them. Activations are
//! quantised token by token and nothing is batched, so a text's vectors depend on that text alone.

mod attention;
mod linear;
mod threads;
mod weights;

use std::cell::RefCell;

use rayon::prelude::*;
use rten_simd::SimdOp;
use rten_vecmath::{Normalize, NormalizeOptions, Sum, SumSquareSub};
use serde::Deserialize;

use attention::Attention;
use linear::{Finish, Linear, TILE_ROWS};
use threads::Partner;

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
    inner: Vec<f32>,
}

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

impl Bert {
    /// Reads a safetensors file. Matrices may be `F32`, or `I8` with row scales in `<name>.scale`.
    pub fn load(config: Config, safetensors: &[u8]) -> Result<Self, String> {
        let (width, inner) = (config.hidden_size, config.intermediate_size);
        let head_width = width.checked_div(config.num_attention_heads).unwrap_or(0);
        let fits_kernels = width.is_multiple_of(64)
            && inner.is_multiple_of(64)
            && inner > 0
            && head_width > 0
            && head_width.is_multiple_of(8);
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
            layers: (0..config.num_hidden_layers).into_par_iter().map(layer).collect::<Result<_, _>>()?,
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
    ///
    /// With `urgent`, an idle second core takes half the tokens. The result is the same.
    pub fn forward(&self, token_ids: &[u32], urgent: bool) -> Vec<f32> {
        threads::alone(urgent && token_ids.len() > TILE_ROWS, |partner| self.run(token_ids, partner))
    }

    fn run(&self, token_ids: &[u32], partner: Option<&Partner>) -> Vec<f32> {
        let width = self.width();
        let mut hidden = vec![0.0; token_ids.len() * width];
        let (mut attended, mut projected) = (vec![0.0; 3 * hidden.len()], vec![0.0; 3 * hidden.len()]);
        // Tokens meet only in attention, so a step runs from one layer's attention up to the next one's.
        for step in 0..=self.layers.len() {
            let advance = |first: usize, hidden: &mut [f32], projected: &mut [f32]| {
                SCRATCH.with_borrow_mut(|scratch| {
                    match step.checked_sub(1) {
                        None => self.look_up(first, &token_ids[first..], hidden),
                        Some(layer) => self.finish_layer(&self.layers[layer], &attended, first, hidden, scratch),
                    }
                    if let Some(layer) = self.layers.get(step) {
                        layer.query_key_value.apply(hidden, projected, Finish::Store, &mut scratch.linear);
                    }
                });
            };
            if let Some(partner) = partner.filter(|partner| partner.is_ready()) {
                let middle = token_ids.len().div_ceil(2 * TILE_ROWS) * TILE_ROWS;
                let (hidden, projected) =
                    (hidden.split_at_mut(middle * width), projected.split_at_mut(3 * middle * width));
                partner.join(|| advance(0, hidden.0, projected.0), || advance(middle, hidden.1, projected.1));
            } else {
                advance(0, &mut hidden, &mut projected);
            }
            std::mem::swap(&mut attended, &mut projected);
        }
        hidden
    }

    fn look_up(&self, first: usize, token_ids: &[u32], hidden: &mut [f32]) {
        for (position, (row, &id)) in (first..).zip(hidden.chunks_exact_mut(self.width()).zip(token_ids)) {
            self.words.add_row(id as usize, row);
            self.positions.add_row(position, row);
            self.token_types.add_row(0, row);
        }
        self.input_norm.apply(hidden);
    }

    /// Takes the tokens in `hidden`, which start at `first`, through attention and the rest of a layer.
    fn finish_layer(
        &self,
        layer: &Layer,
        query_key_value: &[f32],
        first: usize,
        hidden: &mut [f32],
        scratch: &mut Scratch,
    ) {
        let (width, heads) = (self.width(), self.config.num_attention_heads);
        let context = grown(&mut scratch.inner, hidden.len());
        Attention { query_key_value, first, context, width, heads, scratch: &mut scratch.attention }.dispatch();
        layer.attention_output.apply(context, hidden, Finish::Add, &mut scratch.linear);
        layer.attention_norm.apply(hidden);

        let expanded = grown(&mut scratch.inner, hidden.len() / width * self.config.intermediate_size);
        layer.expand.apply(hidden, expanded, Finish::Gelu, &mut scratch.linear);
        layer.contract.apply(expanded, hidden, Finish::Add, &mut scratch.linear);
        layer.output_norm.apply(hidden);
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
