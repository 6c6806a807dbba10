//! The fitted part of the second stage: one hidden layer over the signals, beside a linear term.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::candidates::{Query, SHORTLIST};
use super::signals::Signals;
use super::{Evidence, Signal};
use crate::embed::Vector;

const HIDDEN: usize = 16;
/// Keeps log-odds finite.
const LEAST_PROBABILITY: f32 = 1e-6;

/// One network for each kind of evidence that a ranking can have. `models/training/fit.py` writes them.
#[derive(Deserialize)]
struct Networks {
    hybrid: Network,
    semantic: Network,
    lexical: Network,
    /// These two read no token matches, and only cosines that were put on a common scale.
    other_hybrid: Network,
    other_semantic: Network,
}

static NETWORKS: LazyLock<Networks> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../models/ranker.json")).expect("the built-in weights are well-formed")
});

/// Points from small talk and general questions towards tasks for tools, among the shipped encoder's vectors.
pub static TASK_DIRECTION: LazyLock<Vector> = LazyLock::new(|| {
    let values: Option<Vec<f32>> = serde_json::from_str(include_str!("../../models/task.json")).ok();
    values.and_then(|values| Vector::new(&values).ok()).expect("the built-in direction is well-formed")
});

#[derive(Deserialize)]
pub struct Network {
    inputs: Vec<Input>,
    hidden_bias: [f32; HIDDEN],
    output: [f32; HIDDEN],
    bias: f32,
    gate: Gate,
}

/// Decides whether a request needs any tool. The network is bad at that, since some candidate always leads.
#[derive(Deserialize)]
struct Gate {
    /// For the highest value that the shortlist has of each signal.
    weights: BTreeMap<String, f32>,
    least: f32,
}

/// The weights of one signal, which apply to its distance from `mean`.
#[derive(Deserialize)]
struct Input {
    signal: String,
    mean: f32,
    /// The range seen in fitting. Beyond it the network's behaviour is unknown, so values are clamped.
    range: [f32; 2],
    linear: f32,
    hidden: [f32; HIDDEN],
}

impl Input {
    fn offset(&self, value: f32) -> f32 {
        value.clamp(self.range[0], self.range[1]) - self.mean
    }
}

impl Network {
    pub fn fitted_for(query: Query) -> &'static Self {
        match (query.meaning.map(|meaning| meaning.tokens.is_some()), query.words) {
            (None, _) => &NETWORKS.lexical,
            (Some(true), Some(_)) => &NETWORKS.hybrid,
            (Some(true), None) => &NETWORKS.semantic,
            (Some(false), Some(_)) => &NETWORKS.other_hybrid,
            (Some(false), None) => &NETWORKS.other_semantic,
        }
    }

    /// Each candidate's probability of being needed.
    pub fn probabilities(&self, signals: &Signals, candidates: usize) -> Vec<f32> {
        let output = |(linear, hidden): (f32, [f32; HIDDEN])| {
            probability(
                linear + hidden.iter().zip(&self.output).map(|(unit, weight)| unit.max(0.0) * weight).sum::<f32>(),
            )
        };
        self.sums(signals, 0..candidates).into_iter().map(output).collect()
    }

    pub fn needs_no_tool(&self, signals: &Signals) -> bool {
        let term = |(name, values): &(&str, Vec<f32>)| {
            Some(self.gate.weights.get(*name)? * values.iter().take(SHORTLIST).copied().reduce(f32::max)?)
        };
        signals.iter().filter_map(term).sum::<f32>() < self.gate.least
    }

    /// Every signal of one candidate, with the network's slope there times the distance from a typical value.
    pub fn evidence(&self, signals: &Signals, place: usize) -> Evidence {
        let (_, hidden) = self.sums(signals, place..place + 1)[0];
        let signal = |(name, values): &(&str, Vec<f32>)| {
            let contribution = self.inputs.iter().find(|input| input.signal == *name).map_or(0.0, |input| {
                let active = (0..HIDDEN).filter(|&unit| hidden[unit] > 0.0);
                let slope = input.linear + active.map(|unit| input.hidden[unit] * self.output[unit]).sum::<f32>();
                slope * input.offset(values[place])
            });
            ((*name).to_owned(), Signal { value: values[place], contribution })
        };
        Evidence { signals: signals.iter().map(signal).collect() }
    }

    /// For each of these candidates, the linear term and the hidden units before their activation.
    fn sums(&self, signals: &Signals, places: std::ops::Range<usize>) -> Vec<(f32, [f32; HIDDEN])> {
        let mut sums = vec![(self.bias, self.hidden_bias); places.len()];
        for input in &self.inputs {
            let column = signals.iter().find(|(name, _)| *name == input.signal);
            debug_assert!(column.is_some(), "ranker.json needs the signal {}; fit it again", input.signal);
            let Some((_, values)) = column else { continue };
            for ((linear, hidden), &value) in sums.iter_mut().zip(&values[places.clone()]) {
                let offset = input.offset(value);
                *linear += input.linear * offset;
                hidden.iter_mut().zip(&input.hidden).for_each(|(unit, weight)| *unit += weight * offset);
            }
        }
        sums
    }
}

pub fn probability(log_odds: f32) -> f32 {
    1.0 / (1.0 + (-log_odds).exp())
}

pub fn log_odds(probability: f32) -> f32 {
    let probability = probability.clamp(LEAST_PROBABILITY, 1.0 - LEAST_PROBABILITY);
    (probability / (1.0 - probability)).ln()
}
