// What a page shows besides its data: that it is loading, has nothing, or has failed.

import { fill, h, update } from "../lib/dom.js";
import { poll } from "../lib/timing.js";
import { sentence } from "../lib/words.js";
import { button } from "./button.js";
import { icon } from "./icons.js";

const loading = () => h("div.loading", { role: "status", "data-key": "loading" }, "Loading…");

export function empty(symbol, title, text, ...actions) {
  return h("div.card.empty", { "data-key": "empty" },
    icon(symbol), h("h2", title), h("p", text), h("div.actions", actions));
}

function failure(error, retry) {
  const text = sentence(error.message);
  const node = error.status === 404
    ? empty("search", "Not found", `${text}. It may have been deleted.`)
    : empty("alert", "This could not be loaded", text, button("Try again", retry));
  node.role = "alert";
  return node;
}

/** `tone` is "info", "warning" or "error". */
export function callout(tone, ...content) {
  return h(`div.callout.${tone}`, { "data-key": tone },
    icon(tone === "info" ? "info" : "alert"), h("div", content));
}

/** The server's reason for a failure, which may have several lines. */
export const reason = (title, text) =>
  text && callout("error", h("strong", title), h("p.verbatim", sentence(text)));

/** A node that shows `render(await load())` once. It may hold fields. */
export function loaded(load, render) {
  const node = h("div.stack", loading());
  const attempt = () => load()
    .then((data) => fill(node, render(data)))
    .catch((error) => fill(node, failure(error, attempt)));
  attempt();
  return node;
}

/** A node that keeps showing `render(await load())`. It takes `poll`'s options. */
export function live({ render, ...options }) {
  const node = h("div.stack", loading());
  let last;
  const show = (data) => update(node, render((last = data)));
  const refresh = poll({
    ...options,
    show,
    fail(error) {
      // In an outage the banner speaks, and old data is of more use than none.
      if (error.status === 0 && last) return;
      last = undefined;
      update(node, failure(error, refresh));
    },
  });
  return { node, refresh, redraw: () => last && show(last) };
}
