//! A dense layer: quantise each token, multiply in int8, and finish in one pass.

use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix};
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
pub struct Scratch {
    /// Kept because making one asks the processor for its features, which is slow in a virtual machine.
    gemm: Gemm,
    levels: Vec<u8>,
    grids: Vec<Grid>,
    products: Vec<i32>,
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

    pub fn outputs(&self) -> usize {
        self.outputs
    }

    pub fn apply(&self, input: &[f32], output: &mut [f32], finish: Finish, scratch: &mut Scratch) {
        let gemm = &scratch.gemm;
        // Without VNNI, x86 adds pairs of products in 16 bits, which 7-bit inputs cannot overflow.
        let top_level = if gemm.may_saturate() { 127.0 } else { 255.0 };
        for (input, output) in input.chunks(TILE_ROWS * self.inputs).zip(output.chunks_mut(TILE_ROWS * self.outputs)) {
            let tokens = input.len() / self.inputs;
            let rows = tokens.next_multiple_of(KERNEL_ROWS);
            let levels = grown(&mut scratch.levels, rows * self.inputs);
            let grids = grown(&mut scratch.grids, tokens);
            Quantise { input, levels, grids, top_level }.dispatch();
            let levels = gemm.prepack_a(NdTensorView::from_data([rows, self.inputs], &*levels));

            for (tile, first) in self.tiles.iter().zip((0..).step_by(TILE_COLUMNS)) {
                let products = grown(&mut scratch.products, rows * tile.scales.len());
                let (levels, weights) = (GemmInputA::Packed(&levels), GemmInputB::Packed(&tile.packed));
                gemm.gemm(products, levels, weights, GemmOptions::default()).expect("shapes were checked at load");
                Restore { tile, products, grids, output: &mut output[first..], stride: self.outputs, finish }
                    .dispatch();
            }
        }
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
