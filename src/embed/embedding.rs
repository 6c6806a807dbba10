//! The compact form in which vectors are kept and compared.

use multiversion::multiversion;

use super::Encoded;
use crate::error::{Code, Result};

/// A direction, in int8. The dot product of two is their cosine.
#[derive(Clone)]
pub struct Vector {
    values: Box<[i8]>,
    scale: f32,
}

impl Vector {
    /// Refuses what has no direction, which is what a broken model tends to give.
    pub fn new(values: &[f32]) -> Result<Self> {
        let largest = values.iter().fold(0.0_f32, |largest, value| largest.max(value.abs()));
        if largest == 0.0 || !values.iter().all(|value| value.is_finite()) {
            return Err(Code::Model.because("the model gave a vector that is empty, all zeros or not finite"));
        }
        Ok(Self::from_values(values.iter().map(|value| (value / largest * 127.0).round_ties_even() as i8).collect()))
    }

    fn from_values(values: Box<[i8]>) -> Self {
        Self { scale: (dot(&values, &values) as f32).sqrt().recip(), values }
    }

    pub fn width(&self) -> usize {
        self.values.len()
    }

    pub fn cosine(&self, other: &Self) -> f32 {
        dot(&self.values, &other.values) as f32 * self.scale * other.scale
    }

    /// One bit for each value's sign. The more bits differ between two vectors, the wider their angle.
    pub fn signs(&self) -> Vec<u64> {
        signs(&self.values).collect()
    }
}

/// What is kept of a tool's encoding.
pub struct Embedding {
    pub vector: Vector,
    /// The vector's signs, then each token vector's.
    signs: Box<[u64]>,
}

impl Embedding {
    pub fn new(encoded: &Encoded) -> Result<Self> {
        let vector = Vector::new(&encoded.vector)?;
        let token_signs = encoded.token_vectors.chunks_exact(vector.width()).flat_map(signs);
        Ok(Self { signs: signs(&vector.values).chain(token_signs).collect(), vector })
    }

    /// See [`Vector::signs`].
    pub fn signs(&self) -> &[u64] {
        &self.signs[..self.vector.width().div_ceil(64)]
    }

    /// The signs of each token vector, back to back.
    pub fn token_signs(&self) -> &[u64] {
        &self.signs[self.vector.width().div_ceil(64)..]
    }

    /// The stored form: the width, the values, the signs; little-endian.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = (self.vector.width() as u32).to_le_bytes().to_vec();
        bytes.extend(self.vector.values.iter().map(|value| value.cast_unsigned()));
        bytes.extend(self.signs.iter().flat_map(|word| word.to_le_bytes()));
        bytes
    }

    /// `None` for damaged bytes, so that the tool is embedded again.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (width, rest) = bytes.split_first_chunk()?;
        let (values, signs) = rest.split_at_checked(u32::from_le_bytes(*width) as usize)?;
        let signs: Box<[u64]> = signs.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
        let is_whole = !signs.is_empty() && signs.len().is_multiple_of(values.len().div_ceil(64));
        is_whole.then(|| Self {
            vector: Vector::from_values(values.iter().map(|value| value.cast_signed()).collect()),
            signs,
        })
    }
}

fn signs<T: Copy + Default + PartialOrd>(values: &[T]) -> impl Iterator<Item = u64> {
    values
        .chunks(64)
        .map(|chunk| (0..).zip(chunk).fold(0, |word, (bit, &value)| word | u64::from(value > T::default()) << bit))
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl+avx512vnni", "x86_64+avx2", "aarch64+neon+dotprod"))]
fn dot(left: &[i8], right: &[i8]) -> i32 {
    left.iter().zip(right).map(|(&left, &right)| i32::from(left) * i32::from(right)).sum()
}

/// For each row of signs, in how many bits it differs from `signs`.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl+avx512vpopcntdq+popcnt", "x86_64+avx2+popcnt"))]
pub fn differing_bits(signs: &[u64], rows: &[u64]) -> Vec<u16> {
    #[inline(always)]
    fn differing(left: &[u64], right: &[u64]) -> u16 {
        left.iter().zip(right).map(|(left, right)| (left ^ right).count_ones()).sum::<u32>() as u16
    }

    let mut counts = vec![0; rows.len() / signs.len()];
    // Knowing the shipped encoder's width lets the compiler unroll the loop.
    if let Ok(signs) = <&[u64; 6]>::try_from(signs) {
        for (count, row) in counts.iter_mut().zip(rows.as_chunks::<6>().0) {
            *count = differing(signs, row);
        }
    } else {
        for (count, row) in counts.iter_mut().zip(rows.chunks_exact(signs.len())) {
            *count = differing(signs, row);
        }
    }
    counts
}
