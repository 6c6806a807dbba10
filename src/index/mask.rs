//! A subset of a snapshot's tools.

use super::ToolId;

/// The tools that a query may see. It applies before any top-k, and to every statistic of a query.
#[derive(Clone, Debug)]
pub struct Mask {
    allowed: Vec<bool>,
    count: usize,
}

impl Mask {
    /// The tools among the first `tools` ids that `allows` accepts.
    pub fn new(tools: usize, allows: impl FnMut(ToolId) -> bool) -> Self {
        let allowed: Vec<bool> = (0..tools).map(allows).collect();
        Self { count: allowed.iter().filter(|&&allowed| allowed).count(), allowed }
    }

    /// Those of `tools` that this mask has.
    pub fn within(&self, tools: impl IntoIterator<Item = ToolId>) -> Self {
        let mut narrowed = Self { allowed: vec![false; self.allowed.len()], count: 0 };
        for tool in tools.into_iter().filter(|&tool| self.contains(tool)) {
            narrowed.count += usize::from(!std::mem::replace(&mut narrowed.allowed[tool], true));
        }
        narrowed
    }

    /// False for an id past the end, too.
    #[inline]
    pub fn contains(&self, tool: ToolId) -> bool {
        self.allowed.get(tool).is_some_and(|&allowed| allowed)
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn tools(&self) -> impl Iterator<Item = ToolId> {
        (0..self.allowed.len()).filter(|&tool| self.allowed[tool])
    }
}
