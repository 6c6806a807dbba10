// Held tools and proposed effects. A decision names the version that was on the screen.

import { send } from "../api.js";
import { diff } from "../diff.js";
import { count, h } from "../dom.js";
import {
  badge,
  block,
  button,
  choice,
  empty,
  field,
  filters,
  pagedList,
  row,
  section,
  title,
  toast,
} from "../widgets.js";
import { EFFECTS, toolPage } from "./tools.js";

/**
 * @typedef {import("./tools.js").ToolDetail & {kind: string, fields: import("../diff.js").FieldChange[]}} HeldTool
 * @typedef {{name: string, description: string, fingerprint: string, current: string, effect: string}} Proposal
 */

/** Few enough to read before approving them together. */
const PROPOSALS_AT_ONCE = 20;

/** @param {import("../main.js").Visit} visit */
export function review({ onChange }) {
  const held = pagedList(
    (offset) => toolPage("v1/held", offset),
    (/** @type {HeldTool} */ tool) => drawHeld(tool, () => approve(tool)),
    () =>
      empty(
        "Nothing is held",
        "A tool lands here when its text looks like an attack, or its server is in hold_servers.",
      ),
  );
  /** @param {HeldTool} tool */
  async function approve({ name, fingerprint }) {
    await send("POST", "v1/approvals", { body: { tools: [{ name, fingerprint }] } }).finally(held.reload);
    toast(`Approved \`${name}\`.`);
  }
  onChange(held.refresh);
  return h(
    "div",
    "stack",
    section("Held tools", "Until you approve it, a held tool is neither offered nor callable.", held.element),
    proposals(),
  );
}

/**
 * @param {HeldTool} tool
 * @param {() => Promise<void>} approve
 */
function drawHeld({ name, fingerprint, held, kind, fields, definition }, approve) {
  const reasons = [...new Set(held.map(({ reason }) => reason))].join("; ");
  // With the version in its key, the row closes if the tool changes while it is being read.
  return row(`${name} ${fingerprint}`, [title(name, reasons), badge(kind)], () => [
    h("div", "notice warn concerns", held.map(drawConcern)),
    diff(fields),
    h("details", "more", h("summary", {}, "Whole definition"), block(JSON.stringify(definition, null, 2))),
    h("div", "options", button("Approve this version", approve, { class: "primary" })),
  ]);
}

/** @param {import("./tools.js").Concern} concern */
function drawConcern({ reason, field, excerpt }) {
  return h("p", {}, h("strong", {}, reason), excerpt && [h("br"), h("code", {}, field), " ", h("q", {}, excerpt)]);
}

/** This list never changes by itself, so that what is approved is what was read. */
function proposals() {
  const text = h("input", { type: "search", maxlength: 80, placeholder: "Words in a name or description" });
  const proposed = choice(
    EFFECTS.filter((effect) => effect !== "unknown"),
    "any",
  );
  /** @type {Map<string, string>} By name. A tool that was skipped stays skipped when the list is drawn again. */
  const corrections = new Map();
  const list = pagedList(
    (offset) => toolPage("v1/effects", offset, { q: text.value, effect: proposed.value, limit: PROPOSALS_AT_ONCE }),
    (/** @type {Proposal} */ proposal) => drawProposal(proposal, corrections),
    () => empty("No proposals", "No tool here has a likely effect that is still to be confirmed."),
  );
  async function approve() {
    const chosen = [...list.element.querySelectorAll("select")].filter(({ value }) => value);
    const tools = chosen.map(({ name, value, dataset }) => ({ name, fingerprint: dataset.fingerprint, effect: value }));
    if (!tools.length) return toast("No effect is chosen.");
    await send("POST", "v1/effects", { body: { tools } }).finally(list.reload);
    toast(`Approved the effect of ${count(tools.length, "tool")}.`);
  }
  return section(
    "Proposed effects",
    "Guessed from each tool's name and hints. A tool approved as read can run without asking, until its definition changes.",
    filters(
      list.restart,
      field("Filter", text),
      field("Proposed", proposed),
      button("Approve the effects shown", approve),
    ),
    list.element,
  );
}

/**
 * @param {Proposal} proposal
 * @param {Map<string, string>} corrections
 */
function drawProposal({ name, description, fingerprint, current, effect }, corrections) {
  const value = corrections.get(name) ?? effect;
  const select = Object.assign(choice(EFFECTS, "skip"), { name, value, ariaLabel: `Effect of ${name}` });
  select.dataset.fingerprint = fingerprint;
  select.addEventListener("change", () => corrections.set(name, select.value));
  return h("div", "item line proposal", title(name, description), badge(current, "Its effect now"), "→", select);
}
