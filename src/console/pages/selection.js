// Draws the answer to one request.

import { count, h, number, words } from "../dom.js";
import { badge, bar, block, empty, prose, row, title, warning } from "../widgets.js";

/**
 * @typedef {{signals: Record<string, {value: number, contribution: number}>}} Evidence
 * @typedef {object} SelectedTool
 * @property {string} name
 * @property {number} score
 * @property {string} reason
 * @property {string} effect
 * @property {string} effect_source
 * @property {number} tokens
 * @property {{description?: string, function?: {description?: string}, toolSpec?: {description?: string}}} definition
 * @property {string[]} [repairs]
 * @property {Evidence} [explain]
 * @typedef {{name: string, verdict: string, message: string, score: number?, explain: Evidence?}} WhyNot
 * @typedef {object} Selection
 * @property {string[]} degraded
 * @property {SelectedTool[]} tools
 * @property {{selected: number, catalog: number}} tokens
 * @property {{name: string}[]} [did_not_fit]
 * @property {WhyNot} [why_not]
 */

/** Signals that show before the rest are unfolded. */
const STRONG_SIGNALS = 5;

/** @param {Selection} selection */
export function drawSelection({ tools, tokens, degraded, did_not_fit }) {
  const saved = Math.floor(Math.max(0, 1 - tokens.selected / (tokens.catalog || 1)) * 1000) / 10;
  const rows = tools.map(drawTool);
  rows[0]?.toggleAttribute("open");
  const figure = (/** @type {string} */ value, /** @type {string} */ label) =>
    h("div", {}, h("strong", {}, value), h("span", "muted", label));
  const warnings = [...degraded, ...(did_not_fit ?? []).map(({ name }) => `\`${name}\` did not fit the token cap.`)];
  if (!tokens.catalog) {
    return [
      empty("There are no tools to search", prose("Add servers with `toolscout servers import`, or pass `--config`.")),
    ];
  }
  return [
    ...warnings.map(warning),
    h(
      "div",
      { class: "card figures", role: "status" },
      figure(count(tools.length, "tool"), "offered"),
      figure(`${number(tokens.selected)} tokens`, `of ${number(tokens.catalog)} in the catalog`),
      figure(`${saved}%`, "of the tokens saved"),
    ),
    rows.length
      ? h("div", "card ranked", rows)
      : empty("No tool fits this request", "To see the nearest ones, set the minimum score to 0."),
  ];
}

/** @param {WhyNot} whyNot */
export function drawWhyNot({ name, verdict, message, score, explain }) {
  return h(
    "div",
    { class: "stack", role: "status" },
    h("div", "line", title(name, null), badge(verdict), score !== null && drawScore(score)),
    h("p", {}, prose(message)),
    drawEvidence(explain),
  );
}

/** @param {SelectedTool} tool */
function drawTool({ name, score, reason, effect, effect_source, tokens, definition, repairs, explain }) {
  const { description } = definition.function ?? definition.toolSpec ?? definition;
  const summary = [
    title(name, description),
    reason !== "match" && badge(reason),
    badge(effect, `Source of this effect: ${words(effect_source)}`),
    h("span", "amount", count(tokens, "token")),
    drawScore(score),
  ];
  return row(name, summary, () => [
    ...drawEvidence(explain),
    ...(repairs ?? []).map(warning),
    h("details", "more", h("summary", {}, "Definition"), block(JSON.stringify(definition, null, 2))),
  ]);
}

/** @param {number} score */
function drawScore(score) {
  return h("span", { class: "score", title: "Score" }, bar(score), score.toFixed(2));
}

/** @param {Evidence | null | undefined} evidence */
function drawEvidence(evidence) {
  const signals = Object.entries(evidence?.signals ?? {}).map(([name, signal]) => ({ name, ...signal }));
  signals.sort((left, right) => Math.abs(right.contribution) - Math.abs(left.contribution));
  const widest = Math.abs(signals[0]?.contribution) || 1;
  const [strong, weak] = [signals.slice(0, STRONG_SIGNALS), signals.slice(STRONG_SIGNALS)];
  return [
    strong.length > 0 && drawSignals(strong, widest),
    weak.length > 0 &&
      h("details", "more", h("summary", {}, count(weak.length, "weaker signal")), drawSignals(weak, widest)),
  ];
}

/**
 * @param {{name: string, value: number, contribution: number}[]} signals
 * @param {number} widest The contribution that fills a bar.
 */
function drawSignals(signals, widest) {
  const rows = signals.map(({ name, value, contribution }) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, words(name)),
      h("td", {}, value.toFixed(2)),
      h("td", {}, h("span", "lever", bar(-contribution / widest, "against"), bar(contribution / widest))),
      h("td", {}, `${contribution < 0 ? "−" : "+"}${Math.abs(contribution).toFixed(2)}`),
    ),
  );
  const head = h("tr", {}, h("th", {}, "Evidence"), h("th", {}, "Value"), h("th", { colspan: 2 }, "Contribution"));
  return h("table", "evidence", h("thead", {}, head), h("tbody", {}, rows));
}
