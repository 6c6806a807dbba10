//! What a conversation needs now. Earlier turns count only as far as the last message leans on them.

use super::Reason;
use super::conversation::Turn;
use super::score::{Candidate, Scorer, best_first};
use crate::index::ToolId;
use crate::text;

/// A message of this many words or fewer may well be a follow-up or a bare answer.
const BRIEF: usize = 6;
/// A message of this many words or more says what it wants by itself.
const FULL: usize = 16;
/// Below this reliance, history is not worth a ranking.
const LEAST_RELIANCE: f32 = 0.1;
/// The reliance of a brief answer to the assistant's question, whatever it happens to match.
const ANSWER_RELIANCE: f32 = 0.9;
/// The chance that a follow-up repeats the last tool called.
const REPEAT: f32 = 0.7;
/// The chance that a tool loop calls a tool again.
const RECALL: f32 = 0.3;
/// The model's own searches that are replayed; each costs a ranking.
const SEARCHES: usize = 2;
/// Calls that are looked up, newest first.
const CALLS: usize = 256;

/// A list of candidates, best first, for each thing that the next model call has to cover.
pub fn candidates(scorer: &mut Scorer, turns: &[Turn]) -> Vec<Vec<Candidate>> {
    let Some((turn, earlier)) = turns.split_last() else { return Vec::new() };
    let mut matches = scorer.score(&turn.request);
    let reliance = reliance(turn, earlier, &matches);
    if reliance >= LEAST_RELIANCE {
        recall_task(scorer, &mut matches, turn, earlier, reliance);
    }

    // A step that is done must not crowd out those still to do, so it moves to a list of its own.
    let mut called = Vec::new();
    for tool in called_tools(scorer, std::slice::from_ref(turn)) {
        let mut candidate = scorer.find_or_add(&mut matches, tool).clone();
        candidate.reason = Reason::Called;
        candidate.rescore(RECALL, "called", 1.0);
        called.push(candidate);
    }
    matches.retain(|candidate| called.iter().all(|called| called.tool != candidate.tool));

    let mut lists = vec![matches];
    lists.extend(turn.searches.iter().rev().take(SEARCHES).map(|query| scorer.score(query)));
    lists.extend((!called.is_empty()).then_some(called));
    lists
}

/// How far, from 0 to 1, the last message needs earlier turns to be understood.
fn reliance(turn: &Turn, earlier: &[Turn], matches: &[Candidate]) -> f32 {
    let Some(before) = earlier.last() else { return 0.0 };
    let brevity = (FULL.saturating_sub(words(&turn.request)) as f32 / (FULL - BRIEF) as f32).min(1.0);
    let doubt = 1.0 - matches.first().map_or(0.0, |best| best.score);
    brevity * if asks(before) { doubt.max(ANSWER_RELIANCE) } else { doubt }
}

/// Raises the tools of the task that `turn` goes on with.
fn recall_task(scorer: &mut Scorer, matches: &mut Vec<Candidate>, turn: &Turn, earlier: &[Turn], reliance: f32) {
    let task = &earlier[task_start(earlier)..];
    let (Some(first), Some(last)) = (task.first(), task.last()) else { return };
    let mut requests = vec![&*first.request];
    requests.extend((task.len() > 1).then_some(&*last.request));
    let mut recalled = Vec::new();
    for text in [requests.join("\n"), format!("{}\n{}", last_sentence(&last.reply), turn.request)] {
        recalled.extend(scorer.score(&text).into_iter().map(|candidate| (candidate.tool, candidate.score)));
    }
    recalled.extend(called_tools(scorer, task).into_iter().zip(1..).map(|(tool, age)| (tool, REPEAT / age as f32)));

    for (tool, score) in recalled {
        let candidate = scorer.find_or_add(matches, tool);
        if reliance * score > candidate.score {
            candidate.rescore(reliance * score, "history", score);
        }
    }
    matches.sort_by(best_first);
}

/// The place of the last of `turns` that began a task.
fn task_start(turns: &[Turn]) -> usize {
    let begins_task = |place: &usize| words(&turns[*place].request) > BRIEF && !asks(&turns[place - 1]);
    (1..turns.len()).rev().find(begins_task).unwrap_or(0)
}

/// Whether the assistant ended a turn with a question.
fn asks(turn: &Turn) -> bool {
    turn.reply.contains(['?', '？'])
}

fn words(text: &str) -> usize {
    text::words(&text[..text.floor_char_boundary(1024)]).len()
}

/// Where an assistant puts its question or offer.
fn last_sentence(reply: &str) -> &str {
    let reply = reply.trim_end();
    reply.rmatch_indices(". ").next().map_or(reply, |(place, _)| &reply[place + 2..])
}

/// Newest first, each once.
fn called_tools(scorer: &Scorer, turns: &[Turn]) -> Vec<ToolId> {
    let mut names = Vec::new();
    for name in turns.iter().flat_map(|turn| &turn.calls).rev().take(CALLS) {
        if !names.contains(name) {
            names.push(name);
        }
    }
    names.into_iter().filter_map(|name| scorer.visible(name)).collect()
}
