//! The figures of an evaluation. Serialised, a report is also the baseline for a later one.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::bootstrap::{interval, mean, percent, rounded};
use super::compare::{Baseline, Comparison, Reference};
use super::labels::{LISTED_LABELS, ToolName, UnknownLabel};
use super::metrics::{DEPTH, Matching, Metrics};
use super::trial::{Offered, Trial};
use crate::error::Result;

/// Everything that one `eval` found.
#[derive(Serialize)]
pub struct Report {
    pub systems: Vec<SystemReport>,
    /// Each later system against the first.
    pub comparisons: Vec<Comparison>,
    /// Each system against `--baseline`.
    pub baseline: Vec<Comparison>,
}

/// One mode with one model, over all sets.
#[derive(Serialize)]
pub struct SystemReport {
    pub name: String,
    /// The plain mean over the sets.
    pub mean: Summary,
    pub sets: Vec<SetReport>,
}

/// One system on one set.
#[derive(Serialize)]
pub struct SetReport {
    pub name: String,
    pub tools: usize,
    pub queries: usize,
    #[serde(flatten)]
    pub summary: Summary,
    /// Whatever made answers worse than usual.
    pub degraded: BTreeSet<String>,
    pub unknown_labels: Vec<UnknownLabel>,
    /// Worst first.
    pub misses: Vec<Miss>,
    pub scores: Vec<RequestScore>,
    #[serde(skip)]
    trials: Vec<Trial>,
}

/// Accuracy in percent, and cost.
#[derive(Serialize)]
pub struct Summary {
    #[serde(flatten)]
    pub metrics: Metrics<f64>,
    /// 95% bootstrap intervals.
    pub intervals: Metrics<[f64; 2]>,
    /// Tools and tokens in an answer to a labelled request under the default settings.
    pub default_tools: f64,
    pub default_tokens: f64,
    pub catalog_tokens: f64,
    /// Of the requests that need no tool, the percentage that gets none under the default settings.
    pub no_tool_empty: Option<f64>,
    pub p50_ms: f64,
    pub p95_ms: f64,
    pub curve: Vec<CurvePoint>,
}

/// Recall and cost of the first `k` tools.
#[derive(Serialize)]
pub struct CurvePoint {
    pub k: usize,
    pub recall: f64,
    pub tokens: f64,
}

/// What a later run is compared on, request by request.
#[derive(Clone, Serialize, Deserialize)]
pub struct RequestScore {
    /// Stands for the request's text and labels, so that ids and order may change between runs.
    pub key: String,
    #[serde(rename = "ndcg@10")]
    pub ndcg: f64,
    pub default_recall: f64,
}

/// A needed tool that is not among the first n, where the request needs n tools.
#[derive(Serialize)]
pub struct Miss {
    pub id: String,
    pub request: String,
    pub needed: ToolName,
    /// Its rank from 1, if it is among the first ten.
    pub rank: Option<usize>,
    /// The unneeded tool that took its place.
    pub instead: Option<ToolName>,
}

impl Miss {
    /// The headings of `cells`.
    pub const HEADINGS: [&str; 5] = ["Id", "Request", "Needed", "Rank", "In its place"];

    /// A key to sort by.
    pub fn worst_first(&self) -> Reverse<usize> {
        Reverse(self.rank.unwrap_or(usize::MAX))
    }

    pub fn cells(&self) -> [String; 5] {
        let rank = self.rank.map_or(format!(">{DEPTH}"), |rank| rank.to_string());
        let instead = self.instead.as_ref().map_or("nothing".into(), ToolName::to_string);
        [self.id.clone(), self.request.clone(), self.needed.to_string(), rank, instead]
    }
}

/// A labelled request with its answers judged.
struct Judged<'a> {
    trial: &'a Trial,
    matching: Matching,
    metrics: Metrics<f64>,
}

fn judge(trials: &[Trial]) -> Vec<Judged<'_>> {
    let judged = trials.iter().filter(|trial| !trial.labels.is_empty()).map(|trial| {
        let matching =
            |tools: &[Offered]| Matching::new(&trial.labels, &tools.iter().map(|tool| &tool.id).collect::<Vec<_>>());
        let (matching, default_recall) = (matching(&trial.ranked), matching(&trial.by_default).recall(usize::MAX));
        Judged { trial, metrics: matching.metrics(default_recall), matching }
    });
    judged.collect()
}

impl Judged<'_> {
    fn misses(&self) -> Vec<Miss> {
        let Trial { id, text, labels, ranked, .. } = self.trial;
        let met_by = &self.matching.met_by;
        let mut intruders = (0..labels.len().min(ranked.len())).filter(|&position| !met_by.contains(&Some(position)));
        let missed = labels.iter().zip(met_by).filter(|(_, position)| position.is_none_or(|at| at >= labels.len()));
        let miss = |(label, position): (&Vec<ToolName>, &Option<usize>)| Miss {
            id: id.clone(),
            request: text.clone(),
            needed: label[0].clone(),
            rank: position.map(|position| position + 1),
            instead: intruders.next().map(|position| ranked[position].id.clone()),
        };
        missed.map(miss).collect()
    }
}

impl SetReport {
    pub fn new(name: &str, tools: usize, unknown_labels: Vec<UnknownLabel>, trials: Vec<Trial>) -> Self {
        let judged = judge(&trials);
        let mut misses: Vec<Miss> = judged.iter().flat_map(Judged::misses).collect();
        misses.sort_by_key(Miss::worst_first);
        let score = |Judged { trial, metrics, .. }: &Judged<'_>| RequestScore {
            key: trial.key.clone(),
            ndcg: metrics.ndcg,
            default_recall: metrics.default_recall,
        };
        Self {
            name: name.into(),
            tools,
            queries: trials.len(),
            summary: Summary::new(&[&trials]),
            degraded: trials.iter().flat_map(|trial| trial.degraded.clone()).collect(),
            unknown_labels,
            misses,
            scores: judged.iter().map(score).collect(),
            trials,
        }
    }

    /// What a reader must know before trusting the figures.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let unknown =
            |label: &UnknownLabel| format!("line {}: the label {:?} {}", label.line, label.label, label.problem);
        let unlisted = self.unknown_labels.len().saturating_sub(LISTED_LABELS);
        let more = (unlisted > 0).then(|| format!("{unlisted} more labels name no one tool; --json lists them all"));
        let degraded = self.degraded.iter().map(|cause| format!("answers were degraded: {cause}"));
        self.unknown_labels.iter().take(LISTED_LABELS).map(unknown).chain(more).chain(degraded)
    }

    /// Each request's ten best tools as JSON Lines, for other scorers.
    pub fn run_lines(&self) -> String {
        let line = |trial: &Trial| {
            let tools: Vec<_> = trial.ranked.iter().map(|tool| &tool.id).collect();
            format!("{}\n", json!({"set": self.name, "id": trial.id, "tools": tools}))
        };
        self.trials.iter().map(line).collect()
    }
}

impl SystemReport {
    pub fn new(name: String, sets: Vec<SetReport>) -> Self {
        Self { name, mean: Summary::new(&sets.iter().map(|set| &set.trials[..]).collect::<Vec<_>>()), sets }
    }
}

impl Report {
    pub fn new(systems: Vec<SystemReport>, baseline: Option<&Baseline>) -> Result<Self> {
        let first = systems.first().map(Reference::from);
        let comparisons = first.iter().flat_map(|first| systems[1..].iter().flat_map(|system| first.compare(system)));
        Ok(Self {
            comparisons: comparisons.collect(),
            baseline: baseline.map(|baseline| baseline.compare(&systems)).transpose()?.unwrap_or_default(),
            systems,
        })
    }

    /// Each system on each set, and then on their mean if there are several: set, system, figures.
    pub fn rows(&self) -> Vec<(&str, &str, &Summary)> {
        let sets = self.systems.first().map_or(0, |system| system.sets.len());
        let mut rows = Vec::new();
        for position in 0..sets {
            for system in &self.systems {
                rows.push((&*system.sets[position].name, &*system.name, &system.sets[position].summary));
            }
        }
        if sets > 1 {
            rows.extend(self.systems.iter().map(|system| ("mean", &*system.name, &system.mean)));
        }
        rows
    }
}

impl Summary {
    /// The headings of `cost_cells`.
    pub const COST_HEADINGS: [&str; 6] = ["Tools", "Tokens", "Of catalog", "No-tool empty", "p50 ms", "p95 ms"];

    fn new(sets: &[&[Trial]]) -> Self {
        let judged: Vec<_> = sets.iter().map(|trials| judge(trials)).collect();
        let column = |value: &dyn Fn(&Judged<'_>) -> f64| -> Vec<Vec<f64>> {
            judged.iter().map(|set| set.iter().map(value).collect()).collect()
        };
        let average = |value: &dyn Fn(&Judged<'_>) -> f64| rounded(mean(column(value).into_iter().map(mean)));
        let tokens = |tools: &[Offered], k: usize| tools.iter().take(k).map(|tool| tool.tokens).sum::<usize>() as f64;
        let figure = |at: usize| column(&|judged| judged.metrics.values()[at]);
        let point = |k| CurvePoint {
            k,
            recall: rounded(percent(&column(&|judged| judged.matching.recall(k)))),
            tokens: average(&|judged| tokens(&judged.trial.ranked, k)),
        };

        let empty_answers = |trials: &&[Trial]| -> Vec<f64> {
            trials
                .iter()
                .filter(|trial| trial.labels.is_empty())
                .map(|trial| f64::from(trial.by_default.is_empty()))
                .collect()
        };
        let no_tool: Vec<_> = sets.iter().map(empty_answers).filter(|set| !set.is_empty()).collect();
        let mut latencies: Vec<_> = sets.iter().copied().flatten().map(|trial| trial.latency).collect();
        latencies.sort();
        let milliseconds = |percentile: usize| {
            latencies.get(latencies.len() * percentile / 100).map_or(0.0, |time| time.as_micros() as f64 / 1000.0)
        };
        Self {
            metrics: Metrics::from_fn(|at| rounded(percent(&figure(at)))),
            intervals: Metrics::from_fn(|at| interval(&figure(at)).map(rounded)),
            default_tools: average(&|judged| judged.trial.by_default.len() as f64),
            default_tokens: average(&|judged| tokens(&judged.trial.by_default, usize::MAX)),
            catalog_tokens: average(&|judged| judged.trial.catalog_tokens as f64),
            no_tool_empty: (!no_tool.is_empty()).then(|| rounded(percent(&no_tool))),
            p50_ms: milliseconds(50),
            p95_ms: milliseconds(95),
            curve: (1..=DEPTH).map(point).collect(),
        }
    }

    /// What an answer under the default settings costs.
    pub fn cost_cells(&self) -> [String; 6] {
        [
            format!("{:.1}", self.default_tools),
            format!("{:.0}", self.default_tokens),
            format!("{:.1}%", 100.0 * self.default_tokens / self.catalog_tokens.max(1.0)),
            self.no_tool_empty.map_or("-".into(), |share| format!("{share:.1}%")),
            format!("{:.1}", self.p50_ms),
            format!("{:.1}", self.p95_ms),
        ]
    }
}
