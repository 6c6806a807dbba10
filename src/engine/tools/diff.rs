//! The difference between two definitions, field by field.

use serde::Serialize;
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::review::field_path;

/// An edit of more fields is shown as one change of the whole definition.
const MOST_FIELDS: usize = 200;

/// One field that differs.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct FieldChange {
    /// The keys that lead to it, such as `inputSchema.properties.path.description`; empty for the whole definition.
    pub path: String,
    /// Its value until then; left out if it is new.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Value>,
    /// Its value from then on; left out if it is gone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
}

/// For a tool that came or went, these are its top-level fields.
pub(super) fn diff(before: Option<&Value>, after: Option<&Value>) -> Vec<FieldChange> {
    let (mut fields, nothing) = (Vec::new(), Value::Object(Map::new()));
    compare(before.or(Some(&nothing)), after.or(Some(&nothing)), &mut Vec::new(), &mut fields);
    if fields.len() > MOST_FIELDS {
        return vec![FieldChange { path: String::new(), before: before.cloned(), after: after.cloned() }];
    }
    fields
}

fn compare<'a>(
    before: Option<&'a Value>,
    after: Option<&'a Value>,
    path: &mut Vec<&'a str>,
    fields: &mut Vec<FieldChange>,
) {
    match (before, after) {
        _ if fields.len() > MOST_FIELDS => {}
        (Some(Value::Object(before)), Some(Value::Object(after))) => {
            for key in after.keys().chain(before.keys().filter(|key| !after.contains_key(*key))) {
                path.push(key);
                compare(before.get(key), after.get(key), path, fields);
                path.pop();
            }
        }
        _ if before == after => {}
        _ => fields.push(FieldChange { path: field_path(path), before: before.cloned(), after: after.cloned() }),
    }
}
