//! What a conversation needs now. Earlier turns count only as far as the last message leans on them.
//!
//! The constants were chosen on `datasets/conversations/tune.jsonl`.

use super::Reason;
use super::conversation::Turn;
use super::score::{Candidate, Scorer, best_first};
use crate::index::ToolId;
use crate::text;

/// A message of this many words or fewer may well be a follow-up or a bare answer.
const BRIEF: usize = 4;
/// A message of this many words or more tends to say what it wants by itself.
const FULL: usize = 12;
/// A message whose best tool scores less than this leans on earlier turns, however long it is.
const VAGUE_SCORE: f32 = 0.15;
/// The reliance of an answer to the assistant's question, whatever it happens to match: if brief, and if not.
const ANSWER_RELIANCE: (f32, f32) = (0.9, 0.3);
/// Below this reliance, an earlier turn is not worth a ranking.
const LEAST_RELIANCE: f32 = 0.1;
/// Earlier requests that are ranked, at most.
const EARLIER_REQUESTS: usize = 3;
/// The tools that one earlier text may bring. More would crowd out a new topic.
const RECALLED_TOOLS: usize = 3;
/// The chance that a follow-up repeats the last tool called.
const REPEAT: f32 = 0.7;
/// The chance that a tool loop calls its last tool again.
const CALL_AGAIN: f32 = 0.2;
/// The model's own searches that are replayed; each costs a ranking.
const SEARCHES: usize = 2;
/// Calls of one turn that are looked up, newest first.
const CALLS: usize = 256;

/// A list of candidates, best first, for each thing that the next model call has to cover.
pub fn candidates(scorer: &mut Scorer, turns: &[Turn]) -> Vec<Vec<Candidate>> {
    let Some((turn, earlier)) = turns.split_last() else { return Vec::new() };
    let mut matches = scorer.score(&turn.request);
    recall_task(scorer, &mut matches, turn, earlier);

    let done = called_tools(scorer, turn);
    if let Some(rest) = steps_left(&turn.request, done.len()) {
        let scores = scores(&scorer.score(rest), scorer.depth);
        raise(scorer, &mut matches, "steps_left", 1.0, scores);
    }
    // A step that is done must not crowd out those still to do, so it moves to a list of its own.
    let mut called = Vec::new();
    for (&tool, age) in done.iter().zip(1_u16..) {
        let mut candidate = scorer.find_or_add(&mut matches, tool).clone();
        candidate.reason = Reason::Called;
        candidate.rescore(CALL_AGAIN / f32::from(age), "called", 1.0);
        called.push(candidate);
    }
    matches.retain(|candidate| !done.contains(&candidate.tool));

    let mut lists = vec![matches];
    lists.extend(turn.searches.iter().rev().take(SEARCHES).map(|query| scorer.score(query)));
    lists.extend((!called.is_empty()).then_some(called));
    lists
}

/// Raises the tools of the task that `turn` goes on with, walking back for as long as each request leans on another.
fn recall_task(scorer: &mut Scorer, matches: &mut Vec<Candidate>, turn: &Turn, earlier: &[Turn]) {
    let Some(last) = earlier.last() else { return };
    let mut weight = reliance(turn, last, matches);
    let continued = |text: &str| format!("{text}\n{}", turn.request);
    if weight >= LEAST_RELIANCE && !last.reply.is_empty() {
        let offered = scorer.score(&continued(&ending(&last.reply)));
        raise(scorer, matches, "history", weight, scores(&offered, RECALLED_TOOLS));
    }

    let mut rankings = 0;
    for (place, before) in earlier.iter().enumerate().rev() {
        if weight < LEAST_RELIANCE || rankings == EARLIER_REQUESTS {
            break;
        }
        // The last ranking is saved for a real request, past any run of "ok" and "go on".
        if rankings + 1 == EARLIER_REQUESTS && place > 0 && words(&before.request) <= 2 {
            continue;
        }
        let repeats =
            called_tools(scorer, before).into_iter().zip(1_u16..).map(|(tool, age)| (tool, REPEAT / f32::from(age)));
        raise(scorer, matches, "history", weight, repeats.take(RECALLED_TOOLS).collect());
        let asked = scorer.score(&continued(&before.request));
        raise(scorer, matches, "history", weight, scores(&asked, RECALLED_TOOLS));
        rankings += 1;
        weight *= earlier[..place].last().map_or(0.0, |further| reliance(before, further, &asked));
    }
}

/// How far, from 0 to 1, the request of `turn` needs the turn `before` to be understood.
fn reliance(turn: &Turn, before: &Turn, matches: &[Candidate]) -> f32 {
    let brevity = (FULL.saturating_sub(words(&turn.request)) as f32 / (FULL - BRIEF) as f32).min(1.0);
    let none_fits: f32 = matches.iter().take(4).map(|candidate| 1.0 - candidate.score).product();
    let vagueness = 1.0 - matches.first().map_or(0.0, |best| best.score) / VAGUE_SCORE;
    let is_answer = before.reply.contains(['?', '？']);
    let as_answer = if is_answer { (brevity * ANSWER_RELIANCE.0).max(ANSWER_RELIANCE.1) } else { 0.0 };
    (brevity * none_fits).max(vagueness / 2.0).max(as_answer)
}

/// The request without as many of its first clauses as tools have been called. The last clause always stays.
fn steps_left(request: &str, calls: usize) -> Option<&str> {
    let clauses = if calls > 0 { text::clauses(request) } else { Vec::new() };
    let first_left = Some(calls.min(clauses.len().saturating_sub(1))).filter(|&place| place > 0)?;
    Some(&request[clauses[first_left].start..])
}

fn scores(candidates: &[Candidate], count: usize) -> Vec<(ToolId, f32)> {
    candidates.iter().take(count).map(|candidate| (candidate.tool, candidate.score)).collect()
}

/// Lifts each tool to `weight` times its score elsewhere, if that is more than it has.
fn raise(scorer: &Scorer, matches: &mut Vec<Candidate>, signal: &str, weight: f32, scores: Vec<(ToolId, f32)>) {
    for (tool, score) in scores {
        let candidate = scorer.find_or_add(matches, tool);
        if weight * score > candidate.score {
            candidate.rescore(weight * score, signal, score);
        }
    }
    matches.sort_by(best_first);
}

/// Of the start of a message. Text without spaces has a word for every few bytes.
fn words(message: &str) -> usize {
    let start = &message[..message.floor_char_boundary(512)];
    text::word_spans(start).len().max(start.len() / 8)
}

/// The last two sentences, where an assistant puts its question or offer.
fn ending(reply: &str) -> String {
    let sentences: Vec<_> = text::sentences(reply).collect();
    sentences[sentences.len().saturating_sub(2)..].join(" ")
}

/// Newest first, each once.
fn called_tools(scorer: &Scorer, turn: &Turn) -> Vec<ToolId> {
    let mut seen = rustc_hash::FxHashSet::default();
    let names = turn.calls.iter().rev().take(CALLS).filter(|&name| seen.insert(name));
    names.filter_map(|name| scorer.visible(name)).collect()
}
