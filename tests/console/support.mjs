// Runs the real binary in a scratch folder, and opens its console in headless Chromium.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";

const { chromium } = createRequire(join(process.env.PEERS, "npm/"))("playwright-core");

export const ADMIN_KEY = "admin-key-for-the-tests-0123456789";
export const DEMO_CATALOG = join(import.meta.dirname, "../../datasets/demo/catalog.jsonl");
/** Generous, since it only bounds a test that is failing anyway. */
const PATIENCE = 60_000;

export function tool(name, description, properties = {}) {
  return { name, description, inputSchema: { type: "object", properties } };
}

export function launchBrowser() {
  return chromium.launch({ executablePath: process.env.CHROMIUM });
}

/** Starts `serve` on a free port. `files` maps the name of each config file to its text. */
export async function serve({ catalog, files = {} } = {}) {
  const folder = mkdtempSync(join(tmpdir(), "toolscout-console-"));
  const write = (name, text) => writeFileSync(join(folder, name), text);
  const env = {
    PATH: process.env.PATH,
    HOME: folder,
    TOOLSCOUT_DATA_DIR: join(folder, "data"),
    TOOLSCOUT_ADMIN_KEY: ADMIN_KEY,
  };
  const flags = catalog ? ["--catalog", catalog] : [];
  for (const [name, text] of Object.entries(files)) {
    write(name, text);
    flags.push("--config", name);
  }
  const child = spawn(process.env.TOOLSCOUT, ["serve", "--listen", "127.0.0.1:0", ...flags], { cwd: folder, env });
  const ended = once(child, "exit");
  const url = await new Promise((resolve, reject) => {
    let log = "";
    child.stderr.on("data", (chunk) => {
      log += chunk;
      const address = /listening on (\S+)\n/.exec(log);
      if (address) resolve(address[1]);
    });
    ended.then(() => reject(new Error(`the service ended:\n${log}`)), reject);
  });

  async function api(method, path, body) {
    const headers = { Authorization: `Bearer ${ADMIN_KEY}` };
    const response = await fetch(url + path, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    assert.ok(response.ok, text);
    return text && JSON.parse(text);
  }
  return {
    url,
    api,
    write,
    put: (id, tools, description) => api("PUT", `/v1/servers/${encodeURIComponent(id)}`, { tools, description }),
    async embedded() {
      const deadline = Date.now() + PATIENCE;
      while ((await api("GET", "/v1/status")).pending_embeddings > 0) {
        assert.ok(Date.now() < deadline, "gave up waiting for the embeddings");
        await new Promise((resolve) => setTimeout(resolve, 100));
      }
    },
    async stop() {
      child.kill();
      await ended;
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

/** Opens the console. `faults` gathers script errors, policy violations, dialogs and requests that leak. */
export async function openConsole(browser, service, options = {}) {
  const context = await browser.newContext({ permissions: ["clipboard-read", "clipboard-write"], ...options });
  context.setDefaultTimeout(PATIENCE);
  const page = await context.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("dialog", (dialog) => faults.push(`a dialog: ${dialog.message()}`) && dialog.dismiss());
  page.on("console", (message) => {
    // Chromium also logs every refusal by the API.
    if (message.type() === "error" && !message.text().startsWith("Failed to load resource"))
      faults.push(message.text());
  });
  page.on("request", (request) => {
    if (!request.url().startsWith(service.url) || request.url().includes(ADMIN_KEY)) faults.push(request.url());
  });
  await page.goto(service.url);
  return { page, faults };
}

export async function enterKey(page, key = ADMIN_KEY) {
  await page.locator("#identity").click();
  await page.getByLabel("API key").fill(key);
  await page.keyboard.press("Enter");
  await page.getByRole("button", { name: "Forget this key" }).waitFor();
}

export async function visit(page, name) {
  await page.getByRole("navigation").getByRole("link", { name }).click();
  await page.getByRole("heading", { level: 1, name }).waitFor();
  await settled(page);
}

export async function search(page, request) {
  await page.getByLabel("Request").fill(request);
  await page.keyboard.press("Enter");
  await settled(page);
}

export function settled(page) {
  return page.locator(".skeleton, [aria-busy]").first().waitFor({ state: "detached" });
}
