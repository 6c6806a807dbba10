// Type a request, and see what a host would get and why.

import { asCurl, send } from "../api.js";
import { fill, h } from "../dom.js";
import { block, button, choice, empty, field, panel, toast } from "../widgets.js";
import { drawSelection, drawWhyNot } from "./selection.js";

/** @import { Identity } from "../main.js" */
/** @import { Selection } from "./selection.js" */

const SELECT = "v1/select";
const MODES = ["hybrid", "lexical", "semantic"];
const FORMATS = ["mcp", "openai-chat", "openai-responses", "anthropic", "gemini", "bedrock"];

/** @type {WeakMap<Identity, HTMLElement[]>} The last request and its answer outlast a look at another page. */
const kept = new WeakMap();

/** @param {import("../main.js").Visit} visit */
export function playground({ identity }) {
  const elements = kept.get(identity) ?? build(identity);
  kept.set(identity, elements);
  return elements;
}

/** @param {Identity} identity */
function build(identity) {
  const query = h("input", {
    type: "search",
    required: true,
    "aria-label": "Request",
    placeholder: "What would a user ask for?",
    "data-primary": true,
  });
  const k = h("input", { type: "number", min: 1, max: 128, placeholder: 8 });
  const minScore = h("input", { type: "number", min: 0, max: 1, step: "any", placeholder: "auto" });
  const maxTokens = h("input", { type: "number", min: 1, placeholder: "none" });
  const [mode, format, profile] = [choice(MODES), choice(FORMATS), choice(identity.profiles, "any")];
  const readOnly = h("input", { type: "checkbox" });
  const results = h(
    "div",
    {},
    empty("Try a request", "You get the tools that a host would put in its prompt, with the evidence for each."),
  );

  function run() {
    const numeric = (/** @type {HTMLInputElement} */ input) => (input.value ? input.valueAsNumber : undefined);
    const unlessFirst = (/** @type {HTMLSelectElement} */ select) => (select.selectedIndex ? select.value : undefined);
    const request = {
      query: query.value,
      k: numeric(k),
      min_score: numeric(minScore),
      max_tokens: numeric(maxTokens),
      mode: unlessFirst(mode),
      format: unlessFirst(format),
      profile: unlessFirst(profile),
      read_only: readOnly.checked || undefined,
    };
    fill(results, answer(request));
  }

  const options = h(
    "div",
    { class: "options", change: () => query.value && query.form?.requestSubmit() },
    field("Most tools (k)", k),
    field("Minimum score", minScore),
    field("Token cap", maxTokens),
    field("Mode", mode),
    field("Format", format),
    identity.profiles.length > 0 && field("Profile", profile),
    h("label", "check", readOnly, "Read-only tools"),
  );
  const search = h("div", "search", query, h("button", "primary", "Find tools"));
  const form = h("form", { class: "stack", role: "search", submit: run }, search, options);
  return [form, results];
}

/** @param {object} request */
function answer(request) {
  /** @returns {Promise<Selection>} */
  const load = () => send("POST", SELECT, { body: { ...request, explain: true } });
  return panel(load, (selection) => [...drawSelection(selection), h("div", "pair", whyNot(request), curl(request))])
    .element;
}

/** @param {object} request */
function whyNot(request) {
  const name = h("input", { required: true, "aria-label": "Tool name", placeholder: "Tool name", spellcheck: "false" });
  const verdict = h("div");
  function ask() {
    const body = { ...request, explain: true, why_not: name.value.trim() };
    /** @returns {Promise<Selection>} */
    const load = () => send("POST", SELECT, { body });
    fill(verdict, panel(load, ({ why_not }) => why_not && drawWhyNot(why_not)).element);
  }
  const form = h("form", { class: "line", submit: ask }, name, h("button", {}, "Explain"));
  return h("section", "card padded stack", h("h2", {}, "Why not this tool?"), form, verdict);
}

/** @param {object} request */
function curl(request) {
  const command = asCurl(SELECT, request);
  const shown = block(command);
  async function copy() {
    // Browsers offer the clipboard only over HTTPS and on loopback.
    if (!navigator.clipboard) return getSelection()?.selectAllChildren(shown);
    await navigator.clipboard.writeText(command);
    toast("Copied.");
  }
  const heading = h("div", "line", h("h2", {}, "The same from a shell"), button("Copy as curl", copy));
  return h("section", "card padded stack", heading, shown);
}
