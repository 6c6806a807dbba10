// What to change in the catalog so that search does better.

import { get } from "../api.js";
import { count, h, number } from "../dom.js";
import { bar, empty, link, panel, section } from "../widgets.js";

/**
 * @typedef {{name: string, tokens: number}} AdvisedTool
 * @typedef {object} Advice
 * @property {{tools: AdvisedTool[], count: number}[]} alike
 * @property {number} alike_count
 * @property {AdvisedTool[]} undescribed
 * @property {number} undescribed_count
 * @property {AdvisedTool[]} costliest
 * @property {number} median_tokens
 */

/** Items that show before a list is opened. */
const SHOWN = 8;

/** @param {import("../main.js").Visit} visit */
export function advice({ onChange }) {
  const content = panel(() => get("v1/advice"), draw);
  onChange(content.refresh);
  return [content.element];
}

/** @param {Advice} advice */
function draw({ alike, alike_count, undescribed, undescribed_count, costliest, median_tokens }) {
  if (!costliest.length) return empty("No tools yet", "Advice appears once a server has listed its tools.");
  const cost = (/** @type {AdvisedTool} */ { name, tokens }) =>
    h(
      "div",
      "item line",
      toolLink(name),
      bar(tokens / costliest[0].tokens),
      h("span", "amount", count(tokens, "token")),
    );
  return [
    section(
      "Tools that search cannot tell apart",
      alike_count
        ? `${count(alike_count, "group")} described in the same words. Say what sets each tool apart, or hide the copies with a profile.`
        : "None. Each tool is described in its own words.",
      folded(
        "alike",
        alike.map((group) => links(group.tools.slice(0, SHOWN), group.count)),
      ),
    ),
    section(
      "Tools with no description",
      undescribed_count
        ? `${count(undescribed_count, "tool")} can be found only by name and parameters. One sentence on what each does is enough.`
        : "None. Every tool says what it does.",
      undescribed_count > 0 && h("div", "card", links(undescribed, undescribed_count)),
    ),
    section(
      "Definitions that cost most",
      `The median is ${count(median_tokens, "token")}. Shorten these at their servers, or ask for compact definitions.`,
      folded("costliest", costliest.map(cost)),
    ),
  ];
}

/** @param {string} name */
function toolLink(name) {
  return Object.assign(link(name, "tools", { name }), { className: "name" });
}

/**
 * @param {AdvisedTool[]} tools
 * @param {number} total
 */
function links(tools, total) {
  const more = total > tools.length && h("span", "muted", `and ${number(total - tools.length)} more`);
  return h(
    "div",
    "item chips",
    tools.map(({ name }) => toolLink(name)),
    more,
  );
}

/**
 * @param {string} key
 * @param {HTMLElement[]} items
 */
function folded(key, items) {
  const rest = items.slice(SHOWN);
  const more = h("details", { class: "more", "data-key": key }, h("summary", "item", `${rest.length} more`), rest);
  return items.length > 0 && h("div", "card", items.slice(0, SHOWN), rest.length > 0 && more);
}
