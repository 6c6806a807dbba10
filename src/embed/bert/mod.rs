//! A BERT forward pass for one text, in int8 on rten's kernels.
//!
//! A request is a few dozen tokens, so a graph runtime spends most of its time between operators.
//! Here each layer is four matrix products with everything else fused around them. Activations are
//! quantised token by token and nothing is batched, so a text's vectors depend on that text alone.

mod attention;
mod block;
mod gelu;
mod linear;
mod partner;
mod weights;

use std::ops::Range;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use rayon::prelude::*;
use serde::Deserialize;

use block::{Block, LayerNorm};
use linear::Input;
use partner::Halves;
use weights::{Quantised, Weights};

const UNSUPPORTED: &str = "only BERT models with GELU and widths that are multiples of 64 run built in";

/// The fields of a Hugging Face `config.json` that shape the network.
#[derive(Deserialize)]
pub struct Config {
    model_type: String,
    hidden_act: String,
    hidden_size: usize,
    num_attention_heads: usize,
    num_hidden_layers: usize,
    layer_norm_eps: f32,
}

impl Config {
    fn head_width(&self) -> usize {
        self.hidden_size.checked_div(self.num_attention_heads).unwrap_or(0)
    }
}

pub struct Bert {
    config: Config,
    words: Quantised,
    positions: Quantised,
    token_types: Quantised,
    input_norm: LayerNorm,
    tool_layers: Layers,
    request_layers: Layers,
}

type Layers = Arc<[Arc<[Block; 2]>]>;

/// Whose text is encoded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    /// It takes the shortcut, if there is one, and an idle second core does half the work.
    Request,
    Tool,
}

/// What the two halves of a pass share.
struct Pass {
    layers: Layers,
    input: RwLock<Input>,
    outputs: [Mutex<Vec<f32>>; 2],
}

impl Bert {
    /// Reads a safetensors file. Matrices may be `F32`, or `I8` with row scales in `<name>.scale`.
    pub fn load(config: Config, safetensors: &[u8]) -> Result<Self, String> {
        let (width, head_width) = (config.hidden_size, config.head_width());
        let fits_kernels = width.is_multiple_of(linear::STEP) && head_width > 0 && head_width.is_multiple_of(8);
        if config.model_type != "bert" || config.hidden_act != "gelu" || !fits_kernels {
            return Err(UNSUPPORTED.into());
        }
        let weights = Weights::parse(safetensors)?;
        let layer = |index| Block::load_layer(&weights, &format!("encoder.layer.{index}"), &config).map(Arc::new);
        let layers: Vec<_> = (0..config.num_hidden_layers).into_par_iter().map(layer).collect::<Result<_, _>>()?;
        let layers = Layers::from(layers);
        Ok(Self {
            words: weights.matrix("embeddings.word_embeddings.weight", width)?,
            positions: weights.matrix("embeddings.position_embeddings.weight", width)?,
            token_types: weights.matrix("embeddings.token_type_embeddings.weight", width)?,
            input_norm: LayerNorm::load(&weights, "embeddings.LayerNorm", &config)?,
            tool_layers: layers.clone(),
            request_layers: layers,
            config,
        })
    }

    /// Lets requests take one layer, which was trained for that, in place of several.
    pub fn add_shortcut(&mut self, safetensors: &[u8]) -> Result<(), String> {
        let shortcut = Arc::new(Block::load_layer(&Weights::parse(safetensors)?, "shortcut", &self.config)?);
        let skipped: Range<usize> = weights::metadata(safetensors, "skipped_layers").ok_or("no `skipped_layers`")?;
        let mut layers = self.tool_layers.to_vec();
        layers.splice(skipped, [shortcut]);
        self.request_layers = layers.into();
        Ok(())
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
    pub fn forward(&self, token_ids: &[u32], side: Side) -> Vec<f32> {
        let mut hidden = vec![0.0; token_ids.len() * self.width()];
        let outputs = [hidden.clone(), hidden.clone()].map(Mutex::new);
        let layers = if side == Side::Request { &self.request_layers } else { &self.tool_layers };
        let pass = Arc::new(Pass { layers: layers.clone(), input: RwLock::default(), outputs });
        let shared = pass.clone();
        let halves = Halves::new(side == Side::Request, move |block| shared.run_half(block, 1));
        self.look_up(token_ids, &mut hidden);
        for (number, block) in layers.iter().flat_map(|layer| layer.iter()).enumerate() {
            *pass.input.write() = Input::new(&hidden, self.width());
            halves.step(|| pass.run_half(number, 0));
            let [first, second] = pass.outputs.each_ref().map(Mutex::lock);
            for (sum, (first, second)) in hidden.iter_mut().zip(first.iter().zip(&*second)) {
                *sum += first + second;
            }
            block.norm.apply(&mut hidden);
        }
        hidden
    }

    fn look_up(&self, token_ids: &[u32], hidden: &mut [f32]) {
        for (position, (row, &id)) in hidden.chunks_exact_mut(self.width()).zip(token_ids).enumerate() {
            self.words.add_row(id as usize, row);
            self.positions.add_row(position, row);
            self.token_types.add_row(0, row);
        }
        self.input_norm.apply(hidden);
    }
}

impl Pass {
    fn run_half(&self, block: usize, half: usize) {
        self.layers[block / 2][block % 2].run_half(half, &self.input.read(), &mut self.outputs[half].lock());
    }
}

/// The first `length` items of a buffer that never shrinks, with whatever they held.
fn grown<T: Copy + Default>(buffer: &mut Vec<T>, length: usize) -> &mut [T] {
    if buffer.len() < length {
        buffer.resize(length, T::default());
    }
    &mut buffer[..length]
}
