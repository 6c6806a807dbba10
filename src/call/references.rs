//! Whether a schema's references are safe to follow.
//!
//! The validator follows them by recursion and without a bound. A long chain would overflow its stack, and
//! forty definitions that each name the next one twice would use up all memory.

use serde_json::Value;

/// Values in the schema with every reference written out.
const EXPANDED_VALUES: usize = 200_000;
/// Its nesting, written out likewise.
const EXPANDED_DEPTH: usize = 128;

/// True if every reference is a plain pointer into `schema`, and following them all stays within bounds.
pub fn are_bounded(schema: &Value) -> bool {
    let mut walk = Walk { root: schema, open: Vec::new(), values: 0, has_reference: false, has_inner_id: false };
    // An inner id changes what the pointers below it point into.
    walk.visit(schema, 0) && !(walk.has_reference && walk.has_inner_id)
}

struct Walk<'a> {
    root: &'a Value,
    /// The references that lead here. Meeting one again is recursion, which the arguments' own depth ends.
    open: Vec<&'a str>,
    values: usize,
    has_reference: bool,
    has_inner_id: bool,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, value: &'a Value, depth: usize) -> bool {
        self.values += 1;
        match value {
            _ if self.values > EXPANDED_VALUES || depth > EXPANDED_DEPTH => false,
            Value::Array(items) => items.iter().all(|item| self.visit(item, depth + 1)),
            Value::Object(fields) => fields.iter().all(|(key, field)| match (key.as_str(), field) {
                ("$ref", Value::String(reference)) => self.follow(reference, depth + 1),
                ("$dynamicRef" | "$recursiveRef", Value::String(_)) => false,
                ("$id" | "id", Value::String(_)) => {
                    self.has_inner_id |= !std::ptr::eq(value, self.root);
                    true
                }
                _ => self.visit(field, depth + 1),
            }),
            _ => true,
        }
    }

    fn follow(&mut self, reference: &'a str, depth: usize) -> bool {
        self.has_reference = true;
        if self.open.contains(&reference) {
            return true;
        }
        let pointer = reference.strip_prefix('#').filter(|pointer| !pointer.contains('%'));
        let Some(target) = pointer.and_then(|pointer| self.root.pointer(pointer)) else { return false };
        self.open.push(reference);
        let is_bounded = self.visit(target, depth);
        self.open.pop();
        is_bounded
    }
}
