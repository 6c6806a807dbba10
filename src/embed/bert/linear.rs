//! A dense layer: quantise each token, multiply in int8, and finish in one pass.

use std::cell::RefCell;

use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedAMatrix, PackedBMatrix};
use rten_simd::ops::{BitOps, FloatOps, NarrowSaturate, NumOps, ToFloat};
use rten_simd::{Isa, SimdOp, SimdUnaryOp};
use rten_tensor::NdTensorView;
use rten_vecmath::MinMax;

use super::gelu::Gelu;
use super::grown;
use super::weights::Dense;

/// The widest kernel computes this many rows at once, and stores a partial tile slowly.
const KERNEL_ROWS: usize = 8;
/// rten computes a product of up to this size on the calling thread. It spreads a larger one over rayon's pool, which
/// costs more than it saves.
const TILE_ROWS: usize = 64;
const TILE_COLUMNS: usize = 128;
/// Inputs and outputs come in multiples of this, which is four of the widest SIMD registers.
pub const STEP: usize = 64;

type Gemm = GemmExecutor<u8, i8, i32>;

pub struct Linear {
    tiles: Vec<Tile>,
    inputs: usize,
    outputs: usize,
}

/// Some of a layer's outputs.
struct Tile {
    packed: PackedBMatrix<i8>,
    scales: Vec<f32>,
    /// What each output gives for an input of all ones, to undo the inputs' offset.
    weight_sums: Vec<f32>,
    bias: Vec<f32>,
}

/// What happens to an output value.
#[derive(Clone, Copy)]
pub enum Finish {
    Store,
    Gelu,
}

#[derive(Default)]
struct Scratch {
    /// Kept because making one asks the processor for its features, which is slow in a virtual machine.
    gemm: Gemm,
    levels: Vec<u8>,
    products: Vec<i32>,
}

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

/// Token vectors in eight bits, ready to be multiplied.
#[derive(Default)]
pub struct Input {
    /// For each [`TILE_ROWS`] tokens.
    levels: Vec<PackedAMatrix<u8>>,
    grids: Vec<Grid>,
}

impl Input {
    pub fn new(vectors: &[f32], width: usize) -> Self {
        let mut grids = vec![Grid::default(); vectors.len() / width];
        let levels = SCRATCH.with_borrow_mut(|Scratch { gemm, levels, .. }| {
            // Without VNNI, x86 adds pairs of products in 16 bits, which 7-bit inputs cannot overflow.
            let top_level = if gemm.may_saturate() { 127.0 } else { 255.0 };
            let pack = |(input, grids): (&[f32], &mut [Grid])| {
                let rows = grids.len().next_multiple_of(KERNEL_ROWS);
                let levels = grown(levels, rows * width);
                Quantise { input, levels, grids, top_level }.dispatch();
                gemm.prepack_a(NdTensorView::from_data([rows, width], &*levels))
            };
            vectors.chunks(TILE_ROWS * width).zip(grids.chunks_mut(TILE_ROWS)).map(pack).collect()
        });
        Self { levels, grids }
    }

    pub fn tokens(&self) -> usize {
        self.grids.len()
    }
}

/// A token's value is `lowest + level × step`.
#[derive(Clone, Copy, Default)]
struct Grid {
    lowest: f32,
    step: f32,
}

impl Linear {
    pub fn new(layer: &Dense) -> Self {
        let (gemm, inputs, outputs) = (Gemm::new(), layer.inputs, layer.bias.len());
        let tile = |first: usize| {
            let end = outputs.min(first + TILE_COLUMNS);
            let (values, scales) =
                (&layer.matrix.values[first * inputs..end * inputs], &layer.matrix.scales[first..end]);
            let row_sum =
                |(row, scale): (&[i8], &f32)| row.iter().map(|&value| i32::from(value)).sum::<i32>() as f32 * scale;
            Tile {
                packed: gemm.prepack_b(NdTensorView::from_data([scales.len(), inputs], values).transposed()),
                scales: scales.to_vec(),
                weight_sums: values.chunks_exact(inputs).zip(scales).map(row_sum).collect(),
                bias: layer.bias[first..end].to_vec(),
            }
        };
        Self { tiles: (0..outputs).step_by(TILE_COLUMNS).map(tile).collect(), inputs, outputs }
    }

    pub fn inputs(&self) -> usize {
        self.inputs
    }

    /// Returns the part of `buffer` that it has written the tokens' outputs to.
    pub fn apply<'a>(&self, input: &Input, buffer: &'a mut Vec<f32>, finish: Finish) -> &'a [f32] {
        let (output, stride) = (grown(buffer, input.tokens() * self.outputs), self.outputs);
        SCRATCH.with_borrow_mut(|Scratch { gemm, products, .. }| {
            let inputs = input.levels.iter().zip(input.grids.chunks(TILE_ROWS));
            for ((levels, grids), output) in inputs.zip(output.chunks_mut(TILE_ROWS * stride)) {
                for (tile, first) in self.tiles.iter().zip((0..).step_by(TILE_COLUMNS)) {
                    let products = grown(products, levels.rows() * tile.scales.len());
                    let (levels, weights) = (GemmInputA::Packed(levels), GemmInputB::Packed(&tile.packed));
                    gemm.gemm(products, levels, weights, GemmOptions::default()).expect("shapes were checked at load");
                    Restore { tile, products, grids, output: &mut output[first..], stride, finish }.dispatch();
                }
            }
        });
        output
    }
}

struct Quantise<'a> {
    input: &'a [f32],
    levels: &'a mut [u8],
    grids: &'a mut [Grid],
    top_level: f32,
}

impl SimdOp for Quantise<'_> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(self, isa: I) {
        let (floats, ints) = (isa.f32(), isa.i32());
        let width = self.input.len() / self.grids.len();
        for ((row, levels), grid) in
            self.input.chunks_exact(width).zip(self.levels.chunks_exact_mut(width)).zip(self.grids)
        {
            let (lowest, highest) = MinMax::new(row).eval(isa);
            let step = ((highest - lowest) / self.top_level).max(f32::MIN_POSITIVE);
            // Zero sits on the grid, since most values after GELU are all but zero.
            let zero_level = (-lowest / step).round();
            *grid = Grid { lowest: -zero_level * step, step };
            let (per_step, zero_level, top) =
                (floats.splat(step.recip()), floats.splat(zero_level), floats.splat(self.top_level));
            for (values, levels) in row.chunks_exact(4 * floats.len()).zip(levels.chunks_exact_mut(4 * floats.len())) {
                let mut rounded = [ints.zero(); 4];
                for (rounded, value) in rounded.iter_mut().zip(floats.load_many::<4>(values)) {
                    *rounded = floats.to_int_round(floats.min(floats.mul_add(value, per_step, zero_level), top));
                }
                let [first, second, third, fourth] = rounded;
                let bytes =
                    isa.i16().narrow_saturate(ints.narrow_saturate(first, second), ints.narrow_saturate(third, fourth));
                isa.u8().store(bytes, levels);
            }
        }
    }
}

struct Restore<'a> {
    tile: &'a Tile,
    products: &'a [i32],
    grids: &'a [Grid],
    output: &'a mut [f32],
    /// From one token's outputs to the next one's.
    stride: usize,
    finish: Finish,
}

impl SimdOp for Restore<'_> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(self, isa: I) {
        let (floats, ints) = (isa.f32(), isa.i32());
        let Tile { scales, weight_sums, bias, .. } = self.tile;
        let (width, lanes) = (scales.len(), floats.len());
        for ((row, products), grid) in
            self.output.chunks_mut(self.stride).zip(self.products.chunks_exact(width)).zip(self.grids)
        {
            let (step, lowest) = (floats.splat(grid.step), floats.splat(grid.lowest));
            let columns = scales.chunks_exact(lanes).zip(weight_sums.chunks_exact(lanes)).zip(bias.chunks_exact(lanes));
            for ((output, products), ((scales, sums), bias)) in
                row.chunks_exact_mut(lanes).zip(products.chunks_exact(lanes)).zip(columns)
            {
                let offset = floats.mul_add(floats.load(sums), lowest, floats.load(bias));
                let value =
                    floats.mul_add(ints.to_float(ints.load(products)), floats.mul(floats.load(scales), step), offset);
                let value = match self.finish {
                    Finish::Store => value,
                    Finish::Gelu => Gelu.eval(isa, value),
                };
                floats.store(value, output);
            }
        }
    }
}
