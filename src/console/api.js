// Requests to the service. The key lives in this tab's sessionStorage and travels only in a header.

const KEY_ITEM = "toolscout-key";
const POLL_MILLISECONDS = 2500;

export class Failure extends Error {
  /**
   * @param {string} code
   * @param {string} message
   */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

export function storedKey() {
  return sessionStorage.getItem(KEY_ITEM);
}

/**
 * Keeps or forgets the key, and tells the page.
 * @param {string | null} key
 */
export function storeKey(key) {
  if (key) sessionStorage.setItem(KEY_ITEM, key);
  else sessionStorage.removeItem(KEY_ITEM);
  dispatchEvent(new Event("keychange"));
}

/**
 * @param {"GET" | "POST"} method
 * @param {string} path Relative to the page, so that a proxy may put the service under a prefix.
 * @param {{body?: object, key?: string | null}} options
 * @returns {Promise<any>}
 */
export async function send(method, path, { body, key = storedKey() } = {}) {
  const headers = new Headers(body && { "Content-Type": "application/json" });
  if (key) headers.set("Authorization", `Bearer ${key}`);
  const response = await fetch(path, { method, headers, body: JSON.stringify(body), cache: "no-store" }).catch(() => {
    throw new Failure("unreachable", "The service does not answer. Check that `toolscout serve` is running.");
  });
  const answer = await response.json().catch(() => undefined);
  if (response.ok && answer !== undefined) return answer;
  const { code, message } = answer?.error ?? {
    code: "unreadable",
    message: `Unreadable answer (HTTP ${response.status}).`,
  };
  throw new Failure(code, message);
}

/**
 * @param {string} path
 * @param {Record<string, string | number | null | undefined>} parameters Empty ones are left out.
 */
export function get(path, parameters = {}) {
  const given = Object.entries(parameters).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return send("GET", given.length ? `${path}?${new URLSearchParams(given)}` : path);
}

/**
 * Runs `task` again and again while the tab is in view, one run at a time, until `signal` aborts.
 * @param {() => Promise<unknown>} task
 * @param {AbortSignal} [signal]
 */
export function poll(task, signal) {
  setTimeout(async () => {
    if (signal?.aborted) return;
    if (!document.hidden) await task();
    poll(task, signal);
  }, POLL_MILLISECONDS);
}

/**
 * A POST as a shell command. The key is left to a variable.
 * @param {string} path
 * @param {object} body
 */
export function asCurl(path, body) {
  const quoted = (/** @type {string} */ text) => `'${text.replaceAll("'", `'\\''`)}'`;
  return [
    `curl -s ${quoted(new URL(path, location.origin + location.pathname).href)}`,
    ...(storedKey() ? [`-H "Authorization: Bearer $KEY"`] : []),
    `-H 'Content-Type: application/json'`,
    `-d ${quoted(JSON.stringify(body))}`,
  ].join(" \\\n  ");
}
