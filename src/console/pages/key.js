// Entering and forgetting a key.

import { send, storeKey } from "../api.js";
import { fill, h } from "../dom.js";
import { button, facts, field, prose } from "../widgets.js";

const WAYS_TO_A_KEY = [
  "The admin key is `TOOLSCOUT_ADMIN_KEY` if the service was started with it, or else the file `admin.key` in its data folder.",
  "`toolscout keys create NAME --right admin` prints a new one. From then on, every caller needs a key.",
  "The key stays in this tab until you close it.",
];

/** @param {import("../main.js").Visit} visit */
export function key({ identity }) {
  if (!identity.key) return keyForm("Without a key, only the playground works, and only on the service's own machine.");
  return h(
    "div",
    "card padded stack gate",
    facts({
      Name: identity.key,
      Rights: identity.rights.join(", "),
      Profile: identity.profile ?? "none: it sees every tool",
    }),
    h(
      "div",
      {},
      button("Forget this key", () => storeKey(null)),
    ),
  );
}

/** @param {string} reason */
export function keyForm(reason) {
  const input = h("input", {
    type: "password",
    required: true,
    autocomplete: "off",
    pattern: "[ -~]+",
    "data-primary": true,
  });
  const refusal = h("div", { role: "alert" });
  async function submit() {
    const key = input.value.trim();
    await send("GET", "v1/me", { key }).then(
      () => storeKey(key),
      (/** @type {Error} */ error) => fill(refusal, h("div", "notice bad", h("p", {}, prose(error.message)))),
    );
  }
  return h(
    "form",
    { class: "card padded stack gate", submit },
    h("p", {}, prose(reason)),
    h("div", "options", field("API key", input), h("button", "primary", "Use key")),
    refusal,
    h(
      "ul",
      {},
      WAYS_TO_A_KEY.map((way) => h("li", {}, prose(way))),
    ),
  );
}
