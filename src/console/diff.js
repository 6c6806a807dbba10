// Shows how one tool definition differs from another, field by field.

import { h, reveal } from "./dom.js";

/** @typedef {{path: string, before?: unknown, after?: unknown}} FieldChange */

/** Someone who approves a definition must see all that the model will read. */
const INVISIBLE = /(?![\t\n])[\p{Cc}\p{Cf}\p{Default_Ignorable_Code_Point}]/gu;

/**
 * One side of a field, with the stretch that the other side lacks marked.
 * @param {"del" | "ins"} side
 * @param {string} text
 * @param {string} [other]
 */
function line(side, text, other) {
  const [own, others] = [text, other ?? ""].map((whole) => whole.split(/(\s+|")/));
  const shared = Math.min(own.length, others.length);
  let [head, tail] = [0, 0];
  while (head < shared && own[head] === others[head]) head++;
  while (head + tail < shared && own.at(-1 - tail) === others.at(-1 - tail)) tail++;
  const stretch = (/** @type {number} */ from, /** @type {number} */ to) => own.slice(from, to).join("");
  const end = own.length - tail;
  const marked =
    other === undefined ? text : [stretch(0, head), h("mark", {}, stretch(head, end)), stretch(end, own.length)];
  return h(side, {}, marked);
}

/** @param {FieldChange[]} fields */
export function diff(fields) {
  // Text is shown as written, and in quotes, so that it cannot pass for another kind of value.
  const spell = (/** @type {unknown} */ value) =>
    value === undefined
      ? undefined
      : reveal(typeof value === "string" ? `"${value}"` : JSON.stringify(value, null, 2), INVISIBLE);
  const drawField = (/** @type {FieldChange} */ { path, before, after }) => {
    const [was, is] = [before, after].map(spell);
    const label = h("span", "path", reveal(path, INVISIBLE) || "the whole definition");
    return h("div", {}, label, was && line("del", was, is), is && line("ins", is, was));
  };
  return h("div", "diff", fields.length ? fields.map(drawField) : h("span", "path", "No field differs."));
}
