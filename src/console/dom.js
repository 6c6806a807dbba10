// Builds elements. A string only ever becomes a text node or an attribute's value.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Child | Child[]} Content */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => unknown)>} Attributes */

/** Controls, tags and marks that hide or reorder text. Joiners stay, since emoji and some scripts need them. */
const STEERING = /(?![\t\n\r\u200c\u200d])[\p{Cc}\p{Cf}]/gu;

/**
 * Writes out each character that `hidden` matches as an escape.
 * @param {string} text
 */
export function reveal(text, hidden = STEERING) {
  return text.replace(hidden, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}

/**
 * Makes an element. An attribute whose value is a function listens to the event of that name.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | string} attributes A string gives the classes.
 * @param {...Content} content
 */
export function h(tag, attributes = {}, ...content) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(typeof attributes === "string" ? { class: attributes } : attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : String(value));
  }
  fill(element, ...content);
  return element;
}

/**
 * Replaces what an element holds.
 * @param {Element} element
 * @param {...Content} content
 */
export function fill(element, ...content) {
  element.replaceChildren(
    ...content.flat().flatMap((child) => (child ? [typeof child === "string" ? reveal(child) : child] : [])),
  );
}

/**
 * As `fill`, but an element with a `data-key` stays open and focused if it was.
 * @param {HTMLElement} element
 * @param {Content} content
 */
export function refill(element, content) {
  const keyed = () => [...element.querySelectorAll("[data-key]")];
  const key = (/** @type {Element} */ node) => node.getAttribute("data-key");
  const opened = new Set(
    keyed()
      .filter((node) => node.hasAttribute("open"))
      .map(key),
  );
  const focused = element.contains(document.activeElement) && document.activeElement?.closest("[data-key]");
  fill(element, content);
  if (focused) element.focus({ preventScroll: true });
  for (const node of keyed()) {
    if (opened.has(key(node))) node.toggleAttribute("open", true);
    if (focused && key(node) === key(focused))
      /** @type {HTMLElement} */ (node.querySelector("summary") ?? node).focus({ preventScroll: true });
  }
}

/** @param {string} id Of an element in index.html. */
export function part(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {number} value */
export function number(value) {
  return value.toLocaleString("en");
}

/**
 * @param {number} value
 * @param {string} noun In the singular.
 */
export function count(value, noun) {
  return `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** @param {string} identifier Such as `needs_login`. */
export function words(identifier) {
  return identifier.replaceAll("_", " ");
}
