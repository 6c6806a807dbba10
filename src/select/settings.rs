//! The operator's pins, examples and intents.

use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;

use super::feedback::{Lesson, Lessons, Teacher};
use super::intents::{IntentSettings, Intents};
use crate::error::{Code, Result};

/// Every answer pays for these.
const PINNED_TOOLS: usize = 32;

/// The `[select]` table of `toolscout.toml`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SelectSettings {
    /// The `name`s of tools that every answer offers.
    pub pinned: Vec<String>,
    /// Requests that a tool serves, by the tool's `name`.
    pub examples: BTreeMap<String, Vec<String>>,
    /// The menu of `GET /v1/intents`, by id. Without any, it is made from servers and effects.
    pub intents: BTreeMap<String, IntentSettings>,
}

/// The settings, checked and ready for queries.
pub struct Rules {
    pub pinned: Vec<String>,
    pub examples: Lessons,
    pub intents: Intents,
}

impl Rules {
    pub fn new(settings: &SelectSettings, teacher: &Teacher) -> Result<Self> {
        let mut seen = HashSet::new();
        let pinned: Vec<_> = settings.pinned.iter().filter(|&name| seen.insert(name)).cloned().collect();
        if pinned.len() > PINNED_TOOLS {
            return Err(
                Code::InvalidInput.because(format!("`select.pinned` is past the limit of {PINNED_TOOLS} tools"))
            );
        }
        let intents = Intents::new(&settings.intents)?;
        let mut examples = Lessons::default();
        let mut model_works = true;
        for (name, requests) in &settings.examples {
            for request in requests {
                // Without a vector an example is matched by its words.
                let vector = model_works.then(|| teacher.embed(request)).flatten().map(|embedding| embedding.vector);
                model_works = vector.is_some();
                examples.push(Lesson::new(0, name, "", request, vector));
            }
        }
        Ok(Self { pinned, examples, intents })
    }
}
