//! Half a layer: self-attention or the feed-forward network, then the residual sum and its normalisation.
//!
//! Heads and inner units do not meet before that sum, so a block is two halves that share no weight.

use std::cell::RefCell;
use std::ops::Range;

use rten_simd::SimdOp;
use rten_vecmath::{Normalize, NormalizeOptions, Sum, SumSquareSub};

use super::attention::Attention;
use super::linear::{Finish, Input, Linear, STEP};
use super::weights::{Dense, Weights};
use super::{Config, UNSUPPORTED, grown};

pub struct Block {
    /// Only one where the block is too narrow to split.
    halves: Vec<Half>,
    /// `None` for the feed-forward network.
    head_width: Option<usize>,
    pub norm: LayerNorm,
}

struct Half {
    into: Linear,
    back: Linear,
}

/// Buffers that one thread reuses from text to text.
#[derive(Default)]
struct Scratch {
    attention: Vec<f32>,
    inner: Vec<f32>,
    context: Vec<f32>,
}

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

impl Block {
    /// The two blocks of the layer whose tensors' names start with `layer`.
    pub fn load_layer(weights: &Weights<'_>, layer: &str, config: &Config) -> Result<[Self; 2], String> {
        let block = |into: &[&str], back: &str, head_width: Option<usize>| {
            let into = into.iter().map(|name| weights.dense(&format!("{layer}.{name}"), config.hidden_size));
            let into: Vec<Dense> = into.collect::<Result<_, _>>()?;
            let inner = into[0].bias.len();
            let back_layer = weights.dense(&format!("{layer}.{back}.dense"), inner)?;
            if into.iter().any(|other| other.bias.len() != inner) || back_layer.bias.len() != config.hidden_size {
                return Err(format!("the shapes of the tensors of {layer} do not fit each other"));
            }
            // The halves must be whole heads, and fit the kernels.
            let is_whole = |units: usize| units.is_multiple_of(STEP) && units.is_multiple_of(head_width.unwrap_or(1));
            let middle = (inner / 2..=inner).find(|&units| is_whole(units)).filter(|_| is_whole(inner));
            let middle = middle.ok_or(UNSUPPORTED)?;
            let half = |units: Range<usize>| Half {
                into: Linear::new(&Dense::stacked(&into, units.clone())),
                back: Linear::new(&back_layer.share(units)),
            };
            let halves = [0..middle, middle..inner].into_iter().filter(|units| !units.is_empty()).map(half).collect();
            let norm = LayerNorm::load(weights, &format!("{layer}.{back}.LayerNorm"), config)?;
            Ok(Self { halves, head_width, norm })
        };
        let projections = ["attention.self.query", "attention.self.key", "attention.self.value"];
        Ok([
            block(&projections, "attention.output", Some(config.head_width()))?,
            block(&["intermediate.dense"], "output", None)?,
        ])
    }

    /// Writes what one half adds to the tokens' vectors.
    pub fn run_half(&self, half: usize, input: &Input, output: &mut Vec<f32>) {
        let Some(Half { into, back }) = self.halves.get(half) else { return output.fill(0.0) };
        let width = back.inputs();
        let inner = SCRATCH.with_borrow_mut(|Scratch { attention, inner, context }| {
            let Some(head_width) = self.head_width else {
                return Input::new(into.apply(input, inner, Finish::Gelu), width);
            };
            let query_key_value = into.apply(input, inner, Finish::Store);
            let context = grown(context, input.tokens() * width);
            Attention { query_key_value, context, width, head_width, scratch: attention }.dispatch();
            Input::new(context, width)
        });
        back.apply(&inner, output, Finish::Store);
    }
}

pub struct LayerNorm {
    gain: Vec<f32>,
    bias: Vec<f32>,
    epsilon: f32,
}

impl LayerNorm {
    pub fn load(weights: &Weights<'_>, name: &str, config: &Config) -> Result<Self, String> {
        Ok(Self {
            gain: weights.floats(&format!("{name}.weight"), config.hidden_size)?,
            bias: weights.floats(&format!("{name}.bias"), config.hidden_size)?,
            epsilon: config.layer_norm_eps,
        })
    }

    pub fn apply(&self, rows: &mut [f32]) {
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
