// The audit trail.

import { get } from "../api.js";
import { count, h, words } from "../dom.js";
import {
  badge,
  button,
  choice,
  empty,
  facts,
  field,
  filters,
  link,
  moment,
  pagedList,
  row,
  title,
} from "../widgets.js";

/**
 * @typedef {object} AuditEntry Each action has further fields of its own.
 * @property {number} id
 * @property {string} at
 * @property {string} key
 * @property {string} action
 * @property {string?} [user]
 * @property {string?} [selection_id]
 * @property {string[]} [tools]
 * @property {string} [tool]
 * @property {string} [name]
 * @property {string} [decision]
 * @property {number} [records]
 */

const ACTIONS = ["select", "call", "approve", "classify", "create_key", "revoke_key", "lost"];

/** @param {import("../main.js").Visit} visit */
export function audit({ parameters }) {
  const [key, user, tool] = [true, false, false].map((isPrimary) =>
    h("input", { type: "search", placeholder: "Exact name", "data-primary": isPrimary }),
  );
  const action = choice(ACTIONS, "any");
  const selection_id = parameters.get("selection_id");
  /** @param {number} [before] */
  async function load(before) {
    const wanted = { key: key.value.trim(), user: user.value.trim(), tool: tool.value.trim(), action: action.value };
    const { entries, next } = await get("v1/audit", { ...wanted, selection_id, before, limit: 50 });
    return { items: entries, next };
  }
  const list = pagedList(load, drawEntry, () =>
    empty("No records", "Selections, calls, approvals and keys are recorded here."),
  );
  const fields = [field("Key", key), field("User", user), field("Tool", tool), field("Action", action)];
  return [
    filters(list.restart, ...fields, button("Reload", list.restart)),
    selection_id &&
      h("p", {}, "Only selection ", h("code", {}, selection_id), " and its calls. ", link("Show all records", "audit")),
    list.element,
  ];
}

/** @param {AuditEntry} entry */
function drawEntry(entry) {
  const { id, at, key, user, action, decision, selection_id } = entry;
  const subject = entry.tools
    ? entry.tools.join(", ") || "no tools"
    : (entry.tool ?? (entry.name && `the key ${entry.name}`) ?? count(entry.records ?? 0, "record"));
  const summary = [
    title(user ? `${key} for ${user}` : key, subject),
    decision && badge(decision),
    badge(action),
    moment(at),
  ];
  const values = Object.entries(entry).map(([name, value]) => [words(name), [value ?? []].flat().join(", ")]);
  return row(String(id), summary, () => [
    facts(Object.fromEntries(values)),
    selection_id && h("p", {}, link("This selection and the calls that followed", "audit", { selection_id })),
  ]);
}
