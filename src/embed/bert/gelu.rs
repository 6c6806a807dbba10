//! GELU as a polynomial. Its result is rounded to eight bits next, so the exact one's division and exponential buy nothing.

use rten_simd::ops::{BitOps, FloatOps, NumOps};
use rten_simd::{Isa, SimdUnaryOp};

/// From here on, either way, GELU is as good as `max(x, 0)`.
const LIMIT: f32 = 3.75;
/// For the powers 2, 4, … of x: a minimax fit of `GELU(x) - x / 2` that is `x / 2` at the limit.
const COEFFICIENTS: [f32; 6] =
    [3.963_032_3e-1, -6.238_355_5e-2, 7.772_126e-3, -6.052_259e-4, 2.600_944e-5, -4.668_338_3e-7];

pub struct Gelu;

impl SimdUnaryOp<f32> for Gelu {
    #[inline(always)]
    fn eval<I: Isa>(&self, isa: I, value: I::F32) -> I::F32 {
        let floats = isa.f32();
        let size = floats.min(floats.abs(value), floats.splat(LIMIT));
        let (square, mut even_part) = (floats.mul(size, size), floats.zero());
        for coefficient in COEFFICIENTS.into_iter().rev() {
            even_part = floats.mul_add(even_part, square, floats.splat(coefficient));
        }
        let odd_part = floats.mul_add(size, floats.splat(-0.5), floats.max(value, floats.zero()));
        floats.mul_add(even_part, square, odd_part)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_within_a_thousandth_of_the_exact_one() {
        for value in (-3000..3000).map(|step| step as f32 / 100.0) {
            let error = Gelu.scalar_eval(value) - rten_vecmath::Gelu {}.scalar_eval(value);
            assert!(error.abs() < 1e-3, "{error} at {value}");
        }
    }
}
