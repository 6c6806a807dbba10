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

    /// Itself, on its way into the processor's cache.
    pub fn fetched(&self) -> &Self {
        fetch(&self.values);
        self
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
    /// For each token with signs, the byte of the text where it starts, or 255 if that is further on.
    token_starts: Box<[u8]>,
}

impl Embedding {
    pub fn new(encoded: &Encoded) -> Result<Self> {
        let vector = Vector::new(&encoded.vector)?;
        let token_signs = encoded.token_vectors.chunks_exact(vector.width()).flat_map(signs);
        let token_starts =
            encoded.tokens.iter().map(|token| u8::try_from(token.span.start).unwrap_or(u8::MAX)).collect();
        Ok(Self { signs: signs(&vector.values).chain(token_signs).collect(), vector, token_starts })
    }

    /// See [`Vector::signs`].
    pub fn signs(&self) -> &[u64] {
        &self.signs[..self.vector.width().div_ceil(64)]
    }

    /// The signs of each token vector, back to back.
    fn token_signs(&self) -> &[u64] {
        &self.signs[self.vector.width().div_ceil(64)..]
    }

    /// The stored form: the width, the number of tokens, the values, the tokens' starts, the signs; little-endian.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = (self.vector.width() as u32).to_le_bytes().to_vec();
        bytes.extend((self.token_starts.len() as u32).to_le_bytes());
        bytes.extend(self.vector.values.iter().map(|value| value.cast_unsigned()));
        bytes.extend(&self.token_starts);
        bytes.extend(self.signs.iter().flat_map(|word| word.to_le_bytes()));
        bytes
    }

    /// `None` for damaged bytes, so that the tool is embedded again.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (width, rest) = bytes.split_first_chunk()?;
        let (tokens, rest) = rest.split_first_chunk()?;
        let (values, rest) = rest.split_at_checked(u32::from_le_bytes(*width) as usize)?;
        let (token_starts, signs) = rest.split_at_checked(u32::from_le_bytes(*tokens) as usize)?;
        let signs: Box<[u64]> = signs.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
        let is_whole = !signs.is_empty() && signs.len() == (token_starts.len() + 1) * values.len().div_ceil(64);
        is_whole.then(|| Self {
            vector: Vector::from_values(values.iter().map(|value| value.cast_signed()).collect()),
            signs,
            token_starts: token_starts.into(),
        })
    }
}

/// As many of a request's tokens as one instruction compares with a tool's token.
const LANES: usize = 8;
/// The words of a token's signs in the shipped encoder, the only one whose tokens are matched.
const WORDS: usize = 6;
const BITS: u64 = 64 * WORDS as u64;

/// The signs of a request's token vectors, laid out for comparing with many tools.
pub struct TokenSigns {
    /// For each group of [`LANES`] tokens, their first words, then their second words, and so on.
    groups: Vec<[[u64; LANES]; WORDS]>,
    tokens: usize,
}

/// For each token of a request and of a tool, the similarity of the other side's nearest token.
#[derive(Default)]
pub struct TokenMatches {
    pub of_request: Vec<f32>,
    pub of_tool: Vec<f32>,
    name_tokens: usize,
}

impl TokenMatches {
    /// The part of `of_tool` that is the tool's name.
    pub fn of_name(&self) -> &[f32] {
        self.of_tool.get(1..=self.name_tokens).unwrap_or_default()
    }
}

impl TokenSigns {
    pub fn new(encoded: &Encoded) -> Self {
        let (tokens, width) = (encoded.tokens.len(), encoded.vector.len());
        let mut groups = vec![[[0; LANES]; WORDS]; tokens.div_ceil(LANES)];
        // Spare lanes repeat earlier tokens, which changes no nearest match.
        for (lane, vector) in (0..tokens.next_multiple_of(LANES)).zip(encoded.token_vectors.chunks_exact(width).cycle())
        {
            for (lanes, word) in groups[lane / LANES].iter_mut().zip(signs(vector)) {
                lanes[lane % LANES] = word;
            }
        }
        Self { groups, tokens }
    }

    /// Compares with a tool whose text starts with `name_length` bytes of name.
    pub fn matches(&self, tool: &Embedding, name_length: usize) -> TokenMatches {
        let (of_request, of_tool) = fewest_differing_bits(&self.groups, tool.token_signs().as_chunks().0);
        let similarity = |&bits: &u64| 1.0 - 2.0 * bits as f32 / BITS as f32;
        // The first and last tokens are marks.
        let starts = tool.token_starts.get(1..tool.token_starts.len().saturating_sub(1)).unwrap_or_default();
        TokenMatches {
            of_request: of_request.as_flattened()[..self.tokens].iter().map(similarity).collect(),
            of_tool: of_tool.iter().map(similarity).collect(),
            name_tokens: starts.partition_point(|&start| usize::from(start) < name_length),
        }
    }
}

/// For each of the request's tokens and each of the tool's, the distance to the nearest of the other side.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl+avx512vpopcntdq+popcnt", "x86_64+avx2+popcnt"))]
fn fewest_differing_bits(groups: &[[[u64; LANES]; WORDS]], tool: &[[u64; WORDS]]) -> (Vec<[u64; LANES]>, Vec<u64>) {
    let mut of_request = Vec::with_capacity(groups.len());
    let mut of_tool = vec![[BITS; LANES]; tool.len()];
    for group in groups {
        let mut fewest = [BITS; LANES];
        for (token, nearest) in tool.iter().zip(&mut of_tool) {
            // Keeps the compiler from vectorising across tokens, which takes many shuffles.
            let token = std::hint::black_box(token);
            let mut bits = [0; LANES];
            for word in 0..WORDS {
                for lane in 0..LANES {
                    bits[lane] += u64::from((group[word][lane] ^ token[word]).count_ones());
                }
            }
            for lane in 0..LANES {
                fewest[lane] = fewest[lane].min(bits[lane]);
                nearest[lane] = nearest[lane].min(bits[lane]);
            }
        }
        of_request.push(fewest);
    }
    (of_request, of_tool.into_iter().map(|nearest| nearest.into_iter().fold(BITS, u64::min)).collect())
}

/// Reads a value from each cache line. Nothing depends on them, so the waits for memory overlap.
fn fetch<T: Copy>(values: &[T]) {
    const LINE_BYTES: usize = 64;
    values.iter().step_by(LINE_BYTES / size_of::<T>()).for_each(|&value| _ = std::hint::black_box(value));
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
    if let Ok(signs) = <&[u64; WORDS]>::try_from(signs) {
        for (count, row) in counts.iter_mut().zip(rows.as_chunks::<WORDS>().0) {
            *count = differing(signs, row);
        }
    } else {
        for (count, row) in counts.iter_mut().zip(rows.chunks_exact(signs.len())) {
            *count = differing(signs, row);
        }
    }
    counts
}
