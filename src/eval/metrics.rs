//! What one ranked list is worth. Relevance is binary, and each label is met at most once.

use serde::Serialize;

use super::labels::ToolName;

/// How many tools the ranking figures look at.
pub const DEPTH: usize = 10;

/// One value for each figure of accuracy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Metrics<T> {
    #[serde(rename = "hit@1")]
    pub hit_at_1: T,
    #[serde(rename = "recall@5")]
    pub recall_at_5: T,
    #[serde(rename = "ndcg@10")]
    pub ndcg: T,
    #[serde(rename = "complete@10")]
    pub complete: T,
    pub mrr: T,
    /// Recall of what the default settings offer.
    pub default_recall: T,
}

impl<T> Metrics<T> {
    /// The headings of `values`.
    pub const NAMES: [&'static str; 6] = ["Hit@1", "Recall@5", "nDCG@10", "Complete@10", "MRR", "Default recall"];

    pub fn values(self) -> [T; 6] {
        [self.hit_at_1, self.recall_at_5, self.ndcg, self.complete, self.mrr, self.default_recall]
    }

    /// Builds each figure from its position in `values`.
    pub fn from_fn(figure: impl FnMut(usize) -> T) -> Self {
        let [hit_at_1, recall_at_5, ndcg, complete, mrr, default_recall] = std::array::from_fn(figure);
        Self { hit_at_1, recall_at_5, ndcg, complete, mrr, default_recall }
    }
}

/// Which tools of a list met which labels.
pub struct Matching {
    /// For each label, the position of the tool that met it.
    pub met_by: Vec<Option<usize>>,
}

impl Matching {
    /// Meets as many labels as can be met, with tools as early as can be.
    pub fn new(labels: &[Vec<ToolName>], ranked: &[&ToolName]) -> Self {
        let mut matching = Self { met_by: vec![None; labels.len()] };
        for (position, tool) in ranked.iter().enumerate() {
            if !ranked[..position].contains(tool) {
                matching.assign(position, labels, ranked, &mut vec![false; labels.len()]);
            }
        }
        matching
    }

    /// Gives a tool a label, moving an earlier tool to another of its labels where that helps.
    fn assign(&mut self, position: usize, labels: &[Vec<ToolName>], ranked: &[&ToolName], tried: &mut [bool]) -> bool {
        for (label, accepted) in labels.iter().enumerate() {
            if tried[label] || !accepted.contains(ranked[position]) {
                continue;
            }
            tried[label] = true;
            if self.met_by[label].is_none_or(|earlier| self.assign(earlier, labels, ranked, tried)) {
                self.met_by[label] = Some(position);
                return true;
            }
        }
        false
    }

    /// The share of labels that the first `k` tools meet.
    pub fn recall(&self, k: usize) -> f64 {
        self.met_by.iter().flatten().filter(|&&position| position < k).count() as f64 / self.met_by.len() as f64
    }

    /// The figures of a list of at most `DEPTH` tools, each from 0 to 1. There must be a label.
    pub fn metrics(&self, default_recall: f64) -> Metrics<f64> {
        let discount = |position: usize| 1.0 / (position as f64 + 2.0).log2();
        let hits = || (0..DEPTH).filter(|&position| self.met_by.contains(&Some(position)));
        let ideal: f64 = (0..self.met_by.len().min(DEPTH)).map(discount).sum();
        Metrics {
            hit_at_1: f64::from(hits().next() == Some(0)),
            recall_at_5: self.recall(5),
            ndcg: hits().map(discount).fold(0.0, |sum, gain| sum + gain) / ideal,
            complete: f64::from(self.met_by.iter().all(Option::is_some)),
            mrr: hits().next().map_or(0.0, |position| 1.0 / (position as f64 + 1.0)),
            default_recall,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn score(labels: &[impl AsRef<str>], ranked: &str) -> Metrics<f64> {
        let tools =
            |names: &str| names.chars().map(|name| ToolName { server: "s".into(), tool: name.into() }).collect();
        let labels: Vec<Vec<ToolName>> = labels.iter().map(|label| tools(label.as_ref())).collect();
        Matching::new(&labels, &tools(ranked).iter().collect::<Vec<_>>()).metrics(0.0)
    }

    #[test]
    fn two_labels_met_second_and_sixth() {
        let [hit, recall, ndcg, complete, mrr, _] = score(&["a", "b"], "xayzwb").values();
        assert_eq!([hit, recall, complete, mrr], [0.0, 0.5, 1.0, 0.5]);
        assert!((ndcg - 0.6053).abs() < 1e-4, "{ndcg}");
    }

    #[test]
    fn alternatives_meet_a_label_once_and_make_room_for_each_other() {
        assert_eq!(score(&["ab", "c"], "ab").recall_at_5, 0.5);
        assert_eq!(score(&["ab", "a"], "ab").ndcg, 1.0);
        assert_eq!(score(&["a", "a"], "aa").recall_at_5, 0.5);
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn figures_are_shares_and_ignore_the_order_of_labels(
            mut labels in prop::collection::vec("[a-f]{1,3}", 1..6),
            ranked in "[a-h]{0,10}",
        ) {
            let figures = score(&labels, &ranked);
            prop_assert!(figures.values().iter().all(|figure| (0.0..=1.0).contains(figure)));
            labels.reverse();
            prop_assert_eq!(score(&labels, &ranked), figures);
        }
    }
}
