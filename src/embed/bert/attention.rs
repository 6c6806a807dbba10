//! Self-attention, with one query token in each SIMD lane so that softmax needs no shuffles.

use rten_simd::ops::{BitOps, FloatOps, NumOps};
use rten_simd::{Isa, SimdOp, SimdUnaryOp};
use rten_vecmath::Exp;

use super::grown;

/// Independent sums in flight, enough to hide the latency of a multiply-add.
const CHAINS: usize = 8;

pub struct Attention<'a> {
    /// For each token its query, key and value, each `width` long.
    pub query_key_value: &'a [f32],
    pub context: &'a mut [f32],
    pub width: usize,
    pub head_width: usize,
    pub scratch: &'a mut Vec<f32>,
}

impl SimdOp for Attention<'_> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(self, isa: I) {
        let Self { query_key_value, context, width, head_width, scratch } = self;
        let floats = isa.f32();
        let (lanes, tokens) = (floats.len(), context.len() / width);
        let scratch = grown(scratch, (head_width + tokens.next_multiple_of(CHAINS)) * lanes);
        // `columns` holds one head's queries, transposed, and later its results.
        let (columns, weights) = scratch.split_at_mut(head_width * lanes);
        let scale = floats.splat((head_width as f32).sqrt().recip());

        for (first, context) in (0..).step_by(lanes).zip(context.chunks_mut(lanes * width)) {
            let queries = first..first + context.len() / width;
            for head in (0..width).step_by(head_width) {
                let part =
                    |token: usize, which: usize| &query_key_value[(3 * token + which) * width + head..][..head_width];
                for (lane, token) in queries.clone().enumerate() {
                    for (column, &value) in columns.chunks_exact_mut(lanes).zip(part(token, 0)) {
                        column[lane] = value;
                    }
                }

                let mut highest = floats.splat(f32::MIN);
                for (block, weights) in weights.chunks_exact_mut(CHAINS * lanes).enumerate() {
                    // The last block repeats the last key; those weights are never read.
                    let keys: [&[f32]; CHAINS] =
                        std::array::from_fn(|key| part((block * CHAINS + key).min(tokens - 1), 1));
                    let mut sums = [floats.zero(); CHAINS];
                    for (dimension, column) in (0..head_width).zip(columns.chunks_exact(lanes)) {
                        let column = floats.load(column);
                        for (sum, key) in sums.iter_mut().zip(keys) {
                            *sum = floats.mul_add(floats.splat(key[dimension]), column, *sum);
                        }
                    }
                    for (sum, weight) in sums.into_iter().zip(weights.chunks_exact_mut(lanes)) {
                        highest = floats.max(highest, sum);
                        floats.store(sum, weight);
                    }
                }

                let weights = &mut weights[..tokens * lanes];
                let mut total = floats.zero();
                for weight in weights.chunks_exact_mut(lanes) {
                    let exponential = Exp {}.eval(isa, floats.mul(floats.sub(floats.load(weight), highest), scale));
                    total = floats.add(total, exponential);
                    floats.store(exponential, weight);
                }
                let share = floats.div(floats.one(), total);

                for (block, columns) in columns.chunks_exact_mut(CHAINS * lanes).enumerate() {
                    let mut sums = [floats.zero(); CHAINS];
                    let start = 2 * width + head + block * CHAINS;
                    for (row, weight) in query_key_value.chunks_exact(3 * width).zip(weights.chunks_exact(lanes)) {
                        let weight = floats.load(weight);
                        for (sum, &value) in sums.iter_mut().zip(&row[start..start + CHAINS]) {
                            *sum = floats.mul_add(floats.splat(value), weight, *sum);
                        }
                    }
                    for (sum, column) in sums.into_iter().zip(columns.chunks_exact_mut(lanes)) {
                        floats.store(floats.mul(sum, share), column);
                    }
                }
                for (lane, row) in context.chunks_exact_mut(width).enumerate() {
                    for (value, column) in row[head..][..head_width].iter_mut().zip(columns.chunks_exact(lanes)) {
                        *value = column[lane];
                    }
                }
            }
        }
    }
}
