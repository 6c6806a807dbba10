// The change log.

import { get } from "../api.js";
import { diff } from "../diff.js";
import { h } from "../dom.js";
import { badge, empty, link, moment, pagedList, row, title } from "../widgets.js";

/**
 * @typedef {object} Change
 * @property {number} id
 * @property {string} at
 * @property {number} revision
 * @property {string} name
 * @property {string} kind
 * @property {boolean} held
 * @property {import("../diff.js").FieldChange[]} fields
 */

/** @param {import("../main.js").Visit} visit */
export function changes({ parameters, onChange }) {
  const name = parameters.get("name");
  const list = pagedList(
    (before) => get("v1/changes", { name, before, limit: 50 }).then(({ changes, next }) => ({ items: changes, next })),
    drawChange,
    () => empty("No changes", "When a server adds, edits or drops a tool, the difference appears here."),
  );
  onChange(list.refresh);
  return [name && h("p", {}, "Only of ", h("code", {}, name), ". ", link("Show all changes", "changes")), list.element];
}

/** @param {Change} change */
function drawChange({ id, at, revision, name, kind, held, fields }) {
  const paths = kind === "changed" ? `: ${fields.map(({ path }) => path || "the whole definition").join(", ")}` : "";
  const summary = [title(name, `Revision ${revision}${paths}`), held && badge("held"), badge(kind), moment(at)];
  return row(String(id), summary, () => [diff(fields), held && h("p", {}, link("Review this version", "review"))]);
}
