//! A subset of a snapshot's tools.

use super::ToolId;

/// Scans take this many tools at a time, which one word of a mask covers.
pub const BLOCK: usize = u64::BITS as usize;

/// The tools that a query may see. It applies before any top-k, and to every statistic of a query.
#[derive(Clone, Debug, Default)]
pub struct Mask {
    blocks: Vec<u64>,
    count: usize,
}

impl Mask {
    /// The tools among the first `tools` ids that `allows` accepts.
    pub fn new(tools: usize, mut allows: impl FnMut(ToolId) -> bool) -> Self {
        Self::of(tools.div_ceil(BLOCK), (0..tools).filter(|&tool| allows(tool)))
    }

    /// Those of `tools` that this mask has.
    pub fn within(&self, tools: impl IntoIterator<Item = ToolId>) -> Self {
        Self::of(self.blocks.len(), tools.into_iter().filter(|&tool| self.contains(tool)))
    }

    fn of(blocks: usize, tools: impl Iterator<Item = ToolId>) -> Self {
        let mut blocks = vec![0_u64; blocks];
        tools.for_each(|tool| blocks[tool / BLOCK] |= 1 << (tool % BLOCK));
        Self { count: blocks.iter().map(|block| block.count_ones() as usize).sum(), blocks }
    }

    /// False for an id past the end, too.
    #[inline]
    pub fn contains(&self, tool: ToolId) -> bool {
        self.block(tool / BLOCK) >> (tool % BLOCK) & 1 == 1
    }

    /// A bit for each of the [`BLOCK`] tools from `number × BLOCK`.
    #[inline]
    pub fn block(&self, number: usize) -> u64 {
        self.blocks.get(number).copied().unwrap_or(0)
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn tools(&self) -> impl Iterator<Item = ToolId> {
        self.blocks.iter().enumerate().flat_map(|(number, &bits)| ones(bits).map(move |bit| number * BLOCK + bit))
    }
}

/// The places of the bits that are set, lowest first.
#[inline]
pub fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}
