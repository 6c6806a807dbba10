//! Adding up scores by tool.

use super::ToolId;

/// Positive amounts summed by tool. Emptying it costs only as much as was added.
pub struct Sums {
    by_tool: Vec<f32>,
    /// Its first `count` places hold the tools that have a sum.
    order: Vec<u32>,
    count: usize,
}

impl Sums {
    pub fn new(tools: usize) -> Self {
        Self { by_tool: vec![0.0; tools], order: vec![0; tools + 1], count: 0 }
    }

    #[inline]
    pub fn add(&mut self, tool: ToolId, amount: f32) {
        // No branch, since whether a tool is new cannot be predicted.
        let sum = &mut self.by_tool[tool];
        self.order[self.count] = tool as u32;
        self.count += usize::from(*sum == 0.0);
        *sum += amount.max(f32::MIN_POSITIVE);
    }

    /// Takes out every sum, in the order in which the tools first came.
    pub fn take(&mut self, finish: impl Fn(f32) -> f32) -> Vec<(ToolId, f32)> {
        let tools = self.order[..std::mem::take(&mut self.count)].iter().map(|&tool| tool as usize);
        tools.map(|tool| (tool, finish(std::mem::take(&mut self.by_tool[tool])))).collect()
    }
}
