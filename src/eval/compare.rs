//! Paired comparisons: the same requests, answered by two systems or at two times.

use std::collections::HashMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::bootstrap::{interval, percent, rounded};
use super::report::{RequestScore, SystemReport};
use crate::error::{Code, Result};
use crate::input::read_document;

/// How one system differs from a reference on the requests that both answered.
#[derive(Serialize)]
pub struct Comparison {
    pub system: String,
    pub reference: String,
    pub set: String,
    pub requests: usize,
    #[serde(rename = "ndcg@10")]
    pub ndcg: Difference,
    pub default_recall: Difference,
}

/// A change in points, with its 95% interval.
#[derive(Serialize)]
pub struct Difference {
    pub change: f64,
    pub interval: [f64; 2],
    pub verdict: Verdict,
}

/// Whether the whole interval lies on one side of zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Better,
    Worse,
    Unclear,
}

impl Difference {
    fn new(changes: &[Vec<f64>]) -> Self {
        // Far below any real change, and above what a trip through JSON adds.
        const NOISE: f64 = 1e-9;
        let bounds = interval(changes);
        let verdict = match bounds {
            [low, _] if low > NOISE => Verdict::Better,
            [_, high] if high < -NOISE => Verdict::Worse,
            _ => Verdict::Unclear,
        };
        Self { change: rounded(percent(changes)), interval: bounds.map(rounded), verdict }
    }
}

impl std::fmt::Display for Difference {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let verdict = match self.verdict {
            Verdict::Better => " better",
            Verdict::Worse => " worse",
            Verdict::Unclear => "",
        };
        write!(formatter, "{:+.1} ({:+.1} to {:+.1}){verdict}", self.change, self.interval[0], self.interval[1])
    }
}

impl Comparison {
    /// The headings of `cells`.
    pub const HEADINGS: [&str; 6] = ["Set", "System", "Against", "Requests", "nDCG@10", "Default recall"];

    pub fn cells(&self) -> [String; 6] {
        let Self { set, system, reference, requests, ndcg, default_recall } = self;
        [
            set.clone(),
            system.clone(),
            reference.clone(),
            requests.to_string(),
            ndcg.to_string(),
            default_recall.to_string(),
        ]
    }

    pub fn is_regression(&self) -> bool {
        self.ndcg.verdict == Verdict::Worse || self.default_recall.verdict == Verdict::Worse
    }
}

/// A system's scores, from this run or from a saved report.
#[derive(Deserialize)]
pub struct Reference {
    name: String,
    sets: Vec<ReferenceSet>,
}

#[derive(Deserialize)]
struct ReferenceSet {
    name: String,
    scores: Vec<RequestScore>,
}

impl From<&SystemReport> for Reference {
    fn from(system: &SystemReport) -> Self {
        let sets = system.sets.iter().map(|set| ReferenceSet { name: set.name.clone(), scores: set.scores.clone() });
        Self { name: system.name.clone(), sets: sets.collect() }
    }
}

impl Reference {
    /// One comparison for each set with requests in common, and one for their mean if there are several.
    pub fn compare(&self, system: &SystemReport) -> Vec<Comparison> {
        let mut paired = Vec::new();
        for set in &system.sets {
            let Some(before) = counterpart(&self.sets, |before| before.name == set.name) else { continue };
            let before: HashMap<_, _> = before.scores.iter().map(|score| (&score.key, score)).collect();
            let pairs: Vec<_> = set.scores.iter().filter_map(|now| Some((now, *before.get(&now.key)?))).collect();
            if !pairs.is_empty() {
                paired.push((set.name.as_str(), pairs));
            }
        }
        let compare = |set: &str, paired: &[(&str, Vec<(&RequestScore, &RequestScore)>)]| {
            let difference = |figure: fn(&RequestScore) -> f64| {
                let changes = paired
                    .iter()
                    .map(|(_, pairs)| pairs.iter().map(|(now, before)| figure(now) - figure(before)).collect());
                Difference::new(&changes.collect::<Vec<_>>())
            };
            Comparison {
                system: system.name.clone(),
                reference: self.name.clone(),
                set: set.into(),
                requests: paired.iter().map(|(_, pairs)| pairs.len()).sum(),
                ndcg: difference(|score| score.ndcg),
                default_recall: difference(|score| score.default_recall),
            }
        };
        let mean = (paired.len() > 1).then(|| compare("mean", &paired));
        paired.chunks(1).map(|one| compare(one[0].0, one)).chain(mean).collect()
    }
}

/// A report that `eval --json` wrote earlier.
#[derive(Deserialize)]
pub struct Baseline {
    systems: Vec<Reference>,
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Self> {
        serde_json::from_value(read_document(path)?).map_err(|error| {
            let path = path.display();
            Code::InvalidInput.because(format!("{path}: not a report ({error}); save one with `toolscout eval --json`"))
        })
    }

    /// Fails where a set has nothing to be compared with, so that a gate never passes by checking nothing.
    pub fn compare(&self, systems: &[SystemReport]) -> Result<Vec<Comparison>> {
        let mut all = Vec::new();
        for system in systems {
            let reference = counterpart(&self.systems, |before| before.name == system.name);
            let comparisons = reference.map(|reference| reference.compare(system)).unwrap_or_default();
            if let Some(set) = system.sets.iter().find(|set| comparisons.iter().all(|found| found.set != set.name)) {
                return Err(Code::InvalidInput.because(format!(
                    "the baseline has no request of {:?} answered by {:?}; save a new one with `toolscout eval --json`",
                    set.name, system.name
                )));
            }
            all.extend(comparisons);
        }
        Ok(all)
    }
}

/// The item of the same name, or else the only one.
fn counterpart<T>(items: &[T], has_same_name: impl Fn(&T) -> bool) -> Option<&T> {
    items.iter().find(|item| has_same_name(item)).or(items.first().filter(|_| items.len() == 1))
}
