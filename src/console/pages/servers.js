// Every server with its state, kept current.

import { get, poll, send } from "../api.js";
import { count, h, number, words } from "../dom.js";
import {
  badge,
  block,
  button,
  empty,
  facts,
  field,
  filters,
  link,
  pagedList,
  prose,
  row,
  title,
  toast,
  warning,
} from "../widgets.js";

/**
 * @typedef {object} Server
 * @property {string} id
 * @property {string} state
 * @property {number} tools
 * @property {string} description
 * @property {string} source
 * @property {string?} target
 * @property {string?} transport
 * @property {string?} protocol_version
 * @property {string?} freshness
 * @property {number?} age_seconds
 * @property {string?} error
 * @property {string} stderr
 * @property {{tool: string, reason: string}[]} rejected
 */

const PAGE_SIZE = 50;

/** @param {import("../main.js").Visit} visit */
export function servers({ signal }) {
  const filter = h("input", { type: "search", placeholder: "Id or state", "data-primary": true });
  const problems = h("div", "stack");

  async function load(offset = 0) {
    /** @type {{servers: Server[], problems: string[]}} */
    const report = await get("v1/servers");
    problems.replaceChildren(...report.problems.map(warning));
    const wanted = filter.value.trim().toLowerCase();
    const found = report.servers.filter(({ id, state }) => `${id} ${words(state)}`.toLowerCase().includes(wanted));
    const isWell = (/** @type {Server} */ { state }) => Number(state === "ready" || state === "disabled");
    found.sort((left, right) => isWell(left) - isWell(right));
    const end = offset + PAGE_SIZE;
    // In whole minutes, so that the list is not drawn anew every second.
    const coarse = (/** @type {Server} */ server) => ({
      ...server,
      age_seconds: server.age_seconds && server.age_seconds - (server.age_seconds % 60),
    });
    const ready = found.filter(({ state }) => state === "ready").length;
    return {
      items: found.slice(offset, end).map(coarse),
      next: end < found.length ? end : null,
      note: `${count(found.length, "server")}, ${number(ready)} ready`,
    };
  }

  /** @param {Server} server */
  async function refresh({ id }) {
    /** @type {Server} */
    const { state, tools } = await send("POST", `v1/servers/${encodeURIComponent(id)}/refresh`);
    toast(state === "ready" ? `${id} listed ${count(tools, "tool")}.` : `${id} could not be listed.`);
    await list.refresh();
  }

  /** @returns {HTMLElement} */
  const drawEmpty = () =>
    filter.value
      ? empty("No server matches", "Try part of an id, or a state such as down.")
      : empty(
          "No servers yet",
          prose("`toolscout servers import` takes them from your host's config. They appear here at once."),
        );
  const list = pagedList(load, (server) => drawServer(server, refresh), drawEmpty);
  poll(list.refresh, signal);
  return [filters(list.restart, field("Filter", filter)), problems, list.element];
}

/**
 * @param {Server} server
 * @param {(server: Server) => Promise<void>} refresh
 */
function drawServer(server, refresh) {
  const { id, state, error, stderr, rejected, target } = server;
  const summary = [
    title(id, error ?? (server.description || target)),
    rejected.length > 0 && h("span", "badge warn", `${rejected.length} left out`),
    badge(state),
    h("span", "amount", count(server.tools, "tool")),
  ];
  return row(id, summary, () => [
    error && warning(error),
    facts({
      "Declared in": server.source,
      Target: target,
      Transport: server.transport,
      Protocol: server.protocol_version,
      "Kept fresh by": server.freshness,
      Listed: server.age_seconds === null ? null : ago(server.age_seconds),
    }),
    ...rejected.map(({ tool, reason }) => warning(`${tool} is left out: ${reason}`)),
    stderr && h("div", {}, h("h3", {}, "Last lines on stderr"), block(stderr)),
    h(
      "div",
      "line",
      target && button("Refresh", () => refresh(server)),
      server.tools > 0 && link("Browse its tools", "tools", { server: id }),
    ),
  ]);
}

/** @param {number} seconds */
function ago(seconds) {
  if (seconds < 60) return "just now";
  return `${seconds < 7200 ? count(seconds / 60, "minute") : count(Math.floor(seconds / 3600), "hour")} ago`;
}
