// The frame: who is signed in, whether the service answers, and which page is shown.

import { Failure, get, poll, storedKey, storeKey } from "./api.js";
import { count, fill, h, number, part } from "./dom.js";
import { advice } from "./pages/advice.js";
import { audit } from "./pages/audit.js";
import { changes } from "./pages/changes.js";
import { key, keyForm } from "./pages/key.js";
import { playground } from "./pages/playground.js";
import { review } from "./pages/review.js";
import { servers } from "./pages/servers.js";
import { tools } from "./pages/tools.js";
import { failure, skeleton, toast } from "./widgets.js";

/**
 * @typedef {{key: string?, profile: string?, rights: string[], profiles: string[]}} Identity
 * @typedef {object} Visit What a page is given.
 * @property {Identity} identity
 * @property {URLSearchParams} parameters
 * @property {AbortSignal} signal Aborts when the page is left.
 * @property {(task: () => unknown) => void} onChange Runs a task whenever the catalog changes, until then.
 * @typedef {{name: string, lead: string, right?: string, draw: (visit: Visit) => import("./dom.js").Content}} Page
 */

/** @type {Map<string, Page>} By address. */
const PAGES = new Map([
  ["#/", { name: "Playground", lead: "See which tools a request gets, and why.", draw: playground }],
  [
    "#/servers",
    {
      name: "Servers",
      lead: "Where the tools come from. Servers in trouble are listed first.",
      right: "admin",
      draw: servers,
    },
  ],
  ["#/tools", { name: "Tools", lead: "Every tool that this key can be offered.", right: "select", draw: tools }],
  ["#/review", { name: "Review", lead: "What waits for your decision.", right: "admin", draw: review }],
  [
    "#/changes",
    { name: "Changes", lead: "Tools that came, changed or went, newest first.", right: "select", draw: changes },
  ],
  [
    "#/audit",
    { name: "Audit", lead: "Who was offered what, and what was called, newest first.", right: "admin", draw: audit },
  ],
  [
    "#/advice",
    {
      name: "Advice",
      lead: "What to change so that search does better, for fewer tokens.",
      right: "select",
      draw: advice,
    },
  ],
]);
/** @type {Page} */
const KEY_PAGE = { name: "Key", lead: "The console can do what its key can do.", draw: key };
/** @type {Identity} */
const NOBODY = { key: null, profile: null, rights: [], profiles: [] };

/** @type {Identity | undefined} Unknown until the service has said whose the key is. */
let identity;
let visit = new AbortController();
let lastStatus = "";

async function show() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const [path, query] = location.hash.split(/\?(.*)/);
  const page = path === "#/key" ? KEY_PAGE : (PAGES.get(path) ?? [...PAGES.values()][0]);
  const heading = h("header", {}, h("h1", {}, page.name), h("p", "muted", page.lead));
  document.title = `${page.name} · toolscout`;
  fill(
    part("pages"),
    [...PAGES].map(([href, each]) => h("a", { href, "aria-current": each === page && "page" }, each.name)),
  );
  fill(part("page"), heading, skeleton());

  const known = identity ?? (await identify().catch((/** @type {Error} */ error) => error));
  if (signal.aborted) return;
  if (known instanceof Error) return fill(part("page"), heading, failure(known, show));
  identity = known;
  fill(part("identity"), known.key ? `Key: ${known.key}` : "Enter a key");

  const { right } = page;
  const onChange = (/** @type {() => unknown} */ task) => addEventListener("catalogchange", () => task(), { signal });
  const isLocked = right && !known.rights.some((held) => held === right || held === "admin");
  const content = isLocked
    ? keyForm(`This page needs a key with the \`${right}\` right.`)
    : page.draw({ identity: known, parameters: new URLSearchParams(query), signal, onChange });
  fill(part("page"), heading, content);
  scrollTo(0, 0);
  part("page").focus({ preventScroll: true });
}

/** @returns {Promise<Identity>} */
async function identify() {
  if (!storedKey()) return NOBODY;
  return get("v1/me").catch((error) => {
    if (!(error instanceof Failure && error.code === "unauthorized")) throw error;
    toast(error.message);
    storeKey(null);
  });
}

async function checkStatus() {
  try {
    /** @type {{revision: number, servers: number, tools: number, pending_embeddings: number}} */
    const { revision, servers, tools, pending_embeddings } = await get("v1/status");
    fill(
      part("pulse"),
      h("strong", "good", "Live"),
      h("span", {}, `${count(tools, "tool")} on ${count(servers, "server")}`),
      h("span", {}, pending_embeddings ? `${number(pending_embeddings)} still to embed` : `Revision ${revision}`),
    );
    // A change of policy alters the count without a new revision.
    const status = `${revision} ${tools}`;
    if (lastStatus && status !== lastStatus) dispatchEvent(new Event("catalogchange"));
    lastStatus = status;
  } catch (error) {
    const code = error instanceof Failure ? error.code : "";
    const state = { unauthorized: "Key needed", forbidden: "Not allowed", rate_limited: "Rate limited" }[code];
    fill(part("pulse"), h("strong", state ? "warn" : "bad", state ?? "Offline"));
    lastStatus = "unknown";
    if (code === "unauthorized" && identity?.key) restart();
  }
}

function restart() {
  identity = undefined;
  show();
  checkStatus();
}

addEventListener("hashchange", show);
addEventListener("keychange", restart);
// Forms are handled by their pages, and never navigate.
addEventListener("submit", (event) => event.preventDefault());
addEventListener("keydown", (event) => {
  const input = document.querySelector("input[data-primary]");
  if (event.key !== "/" || event.target instanceof HTMLInputElement || !(input instanceof HTMLInputElement)) return;
  event.preventDefault();
  input.focus();
});
restart();
poll(checkStatus);
