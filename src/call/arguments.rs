//! Checking a call's arguments against the tool's schema.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jsonschema::{ValidationError, Validator};
use parking_lot::Mutex;
use serde_json::Value;

use super::references;
use crate::catalog::{Fingerprint, Tool};
use crate::error::{Code, Result};
use crate::index::Entry;

/// Far more tools than are in use at one time. A full cache starts again.
const CACHED_VALIDATORS: usize = 2048;
/// A costly `pattern` on a long text, say, must not hold a call up for good.
const LONGEST_CHECK: Duration = Duration::from_secs(5);
const REPORTED_PROBLEMS: usize = 8;
const PROBLEM_BYTES: usize = 400;
/// A schema up to this size is repeated in the error, which saves the model a search.
const QUOTED_SCHEMA_BYTES: usize = 4 << 10;

/// Compiled schemas by fingerprint. `None` marks one that is unusable, so its server does the checking.
#[derive(Clone, Default)]
pub struct Validators(Arc<Mutex<HashMap<Fingerprint, Option<Arc<Validator>>>>>);

impl Validators {
    /// Fails with what a model must change, unless `arguments` fit the schema.
    pub async fn check(&self, entry: &Arc<Entry>, arguments: &Arc<Value>) -> Result<()> {
        let (validators, checked, arguments) = (self.clone(), entry.clone(), arguments.clone());
        let checking = tokio::task::spawn_blocking(move || validators.check_now(&checked, &arguments));
        let Ok(outcome) = tokio::time::timeout(LONGEST_CHECK, checking).await else {
            tracing::warn!(tool = &*entry.name, "the schema takes too long to check; the server checks from now on");
            self.remember(&entry.tool, None);
            return Ok(());
        };
        outcome?
    }

    fn check_now(&self, entry: &Entry, arguments: &Value) -> Result<()> {
        let Some(validator) = self.validator(entry).filter(|validator| !validator.is_valid(arguments)) else {
            return Ok(());
        };
        let mut message = format!("the arguments do not fit {}, so it was not run:", entry.name);
        for problem in validator.iter_errors(arguments).take(REPORTED_PROBLEMS) {
            message += &describe(&problem);
        }
        let schema = input_schema(&entry.tool).to_string();
        message += "\nCorrect them and call again.";
        if schema.len() <= QUOTED_SCHEMA_BYTES {
            message += &format!(" The schema is {schema}");
        }
        Err(Code::InvalidArguments.because(message))
    }

    fn validator(&self, entry: &Entry) -> Option<Arc<Validator>> {
        if let Some(known) = self.0.lock().get(&entry.tool.fingerprint()) {
            return known.clone();
        }
        // Models and servers disagree too often on what a `format` allows.
        let options = jsonschema::options().offline().should_validate_formats(false);
        let schema = Some(input_schema(&entry.tool)).filter(references::are_bounded);
        let validator = schema.and_then(|schema| options.build(&schema).ok()).map(Arc::new);
        if validator.is_none() {
            tracing::warn!(tool = &*entry.name, "the schema or its references cannot be used; the server checks calls");
        }
        self.remember(&entry.tool, validator.clone());
        validator
    }

    fn remember(&self, tool: &Tool, validator: Option<Arc<Validator>>) {
        let mut cache = self.0.lock();
        if cache.len() >= CACHED_VALIDATORS {
            cache.clear();
        }
        cache.insert(tool.fingerprint(), validator);
    }
}

fn input_schema(tool: &Tool) -> Value {
    tool.input_schema().unwrap_or(Value::Bool(true))
}

/// One line of a list. It leaves out the value, which may be large or secret.
fn describe(problem: &ValidationError) -> String {
    let line = format!("\n- arguments{}: {}", problem.instance_path(), problem.masked_with("the value"));
    line[..line.floor_char_boundary(PROBLEM_BYTES)].to_owned()
}
