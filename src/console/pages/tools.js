// The catalog, a page at a time. The service filters, so the size of the catalog does not matter here.

import { get } from "../api.js";
import { count, h, words } from "../dom.js";
import { badge, block, choice, empty, facts, field, filters, link, pagedList, panel, row, title } from "../widgets.js";

/**
 * @typedef {object} Tool
 * @property {string} name
 * @property {string} server
 * @property {string} tool
 * @property {string} description
 * @property {string} effect
 * @property {string} effect_source
 * @property {number} tokens
 * @property {string} fingerprint
 * @property {boolean} stale
 * @typedef {{reason: string, field: string, excerpt: string}} Concern
 * @typedef {Tool & {held: Concern[], definition: object}} ToolDetail
 */

export const EFFECTS = ["read", "write", "destructive", "unknown"];

/** @param {import("../main.js").Visit} visit */
export function tools({ identity, parameters, onChange }) {
  const name = parameters.get("name");
  if (name) {
    const drawAlone = (/** @type {ToolDetail} */ tool) =>
      h("div", "card padded stack", h("div", "line", drawSummary(tool)), drawDetail(tool));
    return [h("p", {}, link("← All tools", "tools")), panel(() => lookUp(name), drawAlone).element];
  }

  const text = h("input", {
    type: "search",
    maxlength: 80,
    placeholder: "Words in a name or description",
    "data-primary": true,
  });
  const [effect, profile] = [choice(EFFECTS, "any"), choice(identity.profiles, "any")];
  const server = parameters.get("server");
  const list = pagedList(
    (offset) => toolPage("v1/tools", offset, { q: text.value, server, effect: effect.value, profile: profile.value }),
    (/** @type {Tool} */ tool) =>
      row(tool.name, drawSummary(tool), () => panel(() => lookUp(tool.name), drawDetail).element),
    () =>
      text.value || effect.value || profile.value
        ? empty("No tool matches", "This filter looks for exact words. The playground searches by meaning.")
        : empty("No tools yet", "They appear here as soon as a server lists them."),
  );
  onChange(list.refresh);
  return [
    filters(
      list.restart,
      field("Filter", text),
      field("Effect", effect),
      identity.profiles.length > 0 && field("Profile", profile),
    ),
    server && h("p", {}, "Only on ", h("code", {}, server), ". ", link("Show all servers", "tools")),
    list.element,
  ];
}

/**
 * One page of any of the API's lists of tools.
 * @param {string} path
 * @param {number} offset
 * @param {Record<string, string | number | null>} parameters
 */
export async function toolPage(path, offset = 0, parameters = {}) {
  const { tools, total, next_offset } = await get(path, { limit: 50, offset, ...parameters });
  const range = tools.length < total ? `${offset + 1}–${offset + tools.length} of ` : "";
  return { items: tools, next: next_offset, note: range + count(total, "tool") };
}

/**
 * @param {string} name
 * @returns {Promise<ToolDetail>}
 */
function lookUp(name) {
  return get(`v1/tools/${encodeURIComponent(name)}`);
}

/** @param {Tool} tool */
function drawSummary({ name, description, stale, effect, tokens }) {
  return [
    title(name, description),
    stale && badge("stale", "Its server is down"),
    badge(effect),
    h("span", "amount", count(tokens, "token")),
  ];
}

/** @param {ToolDetail} tool */
function drawDetail({ name, server, tool, effect_source, fingerprint, held, definition }) {
  return [
    held.length > 0 && h("div", "notice warn", h("p", {}, "This version is held. ", link("Review it", "review"))),
    facts({ Server: server, "Name there": tool, "Source of its effect": words(effect_source), Version: fingerprint }),
    block(JSON.stringify(definition, null, 2)),
    h("p", {}, link("Changes to this tool", "changes", { name })),
  ];
}
