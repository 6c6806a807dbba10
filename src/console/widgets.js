// The pieces that pages share.

import { Failure } from "./api.js";
import { fill, h, part, refill, words } from "./dom.js";

/** @import { Content } from "./dom.js" */

const TOAST_MILLISECONDS = 5000;
const TYPING_PAUSE_MILLISECONDS = 150;
/** @type {Record<string, string>} */
const TONES = {
  ...Object.fromEntries(["read", "ready", "added", "allowed", "confirmed", "offered"].map((word) => [word, "good"])),
  ...Object.fromEntries(["write", "stale", "needs_login", "changed", "held", "declined"].map((word) => [word, "warn"])),
  ...Object.fromEntries(["destructive", "down", "invalid", "removed", "denied", "lost"].map((word) => [word, "bad"])),
};

/**
 * A part of a page that loads its data, with its loading and error states. Only the newest load counts,
 * and data that has not changed is not drawn again.
 * @template Data
 * @param {() => Promise<Data>} load
 * @param {(data: Data) => Content} draw
 */
export function panel(load, draw) {
  const element = h("div", { class: "stack", tabindex: -1 }, skeleton());
  let newest = 0;
  let drawn = "";

  /** @param {boolean} quietly Without dimming what is shown meanwhile. */
  async function update(quietly) {
    const turn = ++newest;
    if (!quietly) element.setAttribute("aria-busy", "true");
    const outcome = await load().catch((error) => (error instanceof Error ? error : new Error(String(error))));
    if (turn !== newest) return;
    element.removeAttribute("aria-busy");
    const state = outcome instanceof Error ? outcome.message : JSON.stringify(outcome);
    if (state !== drawn) refill(element, outcome instanceof Error ? failure(outcome, reload) : draw(outcome));
    drawn = state;
  }
  const reload = () => update(false);
  reload();
  return { element, reload, refresh: () => update(true) };
}

export function skeleton() {
  return h("div", { class: "skeleton", role: "status", "aria-label": "Loading" });
}

/**
 * @param {Error} error
 * @param {() => unknown} retry
 */
export function failure(error, retry) {
  const needsKey = error instanceof Failure && ["unauthorized", "forbidden"].includes(error.code);
  return h(
    "div",
    { class: "notice bad", role: "alert" },
    h("p", {}, prose(error.message)),
    needsKey ? h("a", { class: "button", href: "#/key" }, "Enter a key") : button("Try again", retry),
  );
}

/**
 * One of the service's messages, with what it put in backticks as code.
 * @param {string} message
 */
export function prose(message) {
  return message.split(/`([^`]*)`/).map((text, place) => (place % 2 ? h("code", {}, text) : text));
}

/**
 * @param {string} title
 * @param {...Content} advice
 */
export function empty(title, ...advice) {
  return h("div", "empty", h("strong", {}, title), h("p", {}, ...advice));
}

/** @param {string} message */
export function warning(message) {
  return h("div", "notice warn", h("p", {}, prose(message)));
}

/**
 * @param {string} word A state, effect or decision as the API spells it.
 * @param {string} [title]
 */
export function badge(word, title) {
  return h("span", { class: `badge ${TONES[word] ?? ""}`, title }, words(word));
}

/**
 * A button that is busy while its action runs, and reports the action's failure.
 * @param {string} label
 * @param {() => unknown} action
 * @param {import("./dom.js").Attributes} attributes
 */
export function button(label, action, attributes = {}) {
  const element = h("button", { type: "button", ...attributes, click }, label);
  async function click() {
    // Not `disabled`, which would drop the keyboard's focus.
    if (element.ariaDisabled) return;
    element.ariaDisabled = "true";
    try {
      await action();
    } catch (error) {
      toast(error instanceof Error ? error.message : String(error));
    }
    element.ariaDisabled = null;
  }
  return element;
}

/** @param {string} message */
export function toast(message) {
  const note = h("p", {}, prose(message));
  fill(part("toast"), note);
  setTimeout(() => note.remove(), TOAST_MILLISECONDS);
}

/**
 * A row that opens. Its body is built on first opening, which keeps long lists quick.
 * @param {string} key Tells it from the other rows of its panel.
 * @param {Content} summary
 * @param {() => Content} body
 */
export function row(key, summary, body) {
  const element = h("details", { class: "row", "data-key": key }, h("summary", {}, summary));
  element.addEventListener("toggle", () => element.append(h("div", "body stack", body())), { once: true });
  return element;
}

/**
 * A row's name over one line of detail.
 * @param {string} name
 * @param {string | null | undefined} detail
 */
export function title(name, detail) {
  return h("span", "title", h("span", "name", name), detail && h("span", "detail", detail.slice(0, 400)));
}

/**
 * @param {string} heading
 * @param {Content} lead
 * @param {...Content} content
 */
export function section(heading, lead, ...content) {
  return h("section", "stack", h("div", {}, h("h2", {}, heading), lead && h("p", "muted", lead)), ...content);
}

/** @param {Record<string, string | null | undefined>} values Empty ones are left out. */
export function facts(values) {
  const given = Object.entries(values).filter(([, value]) => value);
  return h(
    "dl",
    "facts",
    given.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );
}

/** @param {string} text */
export function block(text) {
  return h("pre", { tabindex: 0 }, text);
}

/** @param {number} share From 0 to 1. */
export function bar(share, tone = "") {
  const filled = h("span", tone);
  filled.style.width = `${Math.min(1, Math.max(0, share)) * 100}%`;
  return h("span", { class: "bar", "aria-hidden": "true" }, filled);
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export function field(label, control) {
  return h("label", "field", h("span", {}, label), control);
}

/**
 * @param {string[]} values
 * @param {string} [none] The label of a first choice whose value is empty.
 */
export function choice(values, none) {
  const options = values.map((value) => h("option", { value }, words(value)));
  return h("select", {}, none && h("option", { value: "" }, none), options);
}

/**
 * A row of controls that calls `apply` once typing pauses.
 * @param {() => unknown} apply
 * @param {...Content} controls
 */
export function filters(apply, ...controls) {
  let timer = 0;
  function input() {
    clearTimeout(timer);
    timer = setTimeout(apply, TYPING_PAUSE_MILLISECONDS);
  }
  return h("div", { class: "options", input }, ...controls);
}

/**
 * A link to another page of the console.
 * @param {Content} label
 * @param {string} page
 * @param {Record<string, string>} [parameters]
 */
export function link(label, page, parameters) {
  return h("a", { href: `#/${page}${parameters ? `?${new URLSearchParams(parameters)}` : ""}` }, label);
}

/** @param {string} timestamp In RFC 3339. It is shown in local time. */
export function moment(timestamp) {
  const local = new Date(timestamp).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
  return h("time", { class: "amount", datetime: timestamp, title: timestamp }, local);
}

/**
 * A panel that shows one page of a long list at a time.
 * @template Item
 * @param {(cursor?: number) => Promise<{items: Item[], next?: number | null, note?: string}>} load
 * @param {(item: Item) => HTMLElement} drawItem
 * @param {() => Content} drawEmpty
 */
export function pagedList(load, drawItem, drawEmpty) {
  /** @type {number[]} The cursor of each page that led here. */
  let trail = [];
  /** @param {number[]} cursors */
  async function turnTo(cursors) {
    trail = cursors;
    await list.reload();
    if (list.element.getBoundingClientRect().top < 0) list.element.scrollIntoView();
  }
  const list = panel(
    () => load(trail.at(-1)),
    ({ items, next, note }) => [
      items.length ? h("div", "card", items.map(drawItem)) : h("div", {}, drawEmpty()),
      h(
        "div",
        "pager",
        h("span", { class: "muted", role: "status" }, items.length > 0 && note),
        trail.length > 0 && button("Previous", () => turnTo(trail.slice(0, -1)), { "data-key": "previous" }),
        next ? button("Next", () => turnTo([...trail, next]), { "data-key": "next" }) : null,
      ),
    ],
  );
  return { ...list, restart: () => turnTo([]) };
}
