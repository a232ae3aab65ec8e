import { h } from "../lib/dom.js";
import { icon } from "./icons.js";
import { toastError } from "./toast.js";

/** Marks a button as busy during `work`, and ignores it if it is. Disabling it would drop focus. */
export async function whileBusy(node, work) {
  if (node.ariaBusy) return;
  node.ariaBusy = "true";
  try {
    await work();
  } finally {
    node.ariaBusy = null;
  }
}

/** `action` may be slow, and may throw. `style` is classes, as in "primary.small". */
export function button(content, action, { style, ...attributes } = {}) {
  const onclick = ({ currentTarget }) => whileBusy(currentTarget, action).catch(toastError);
  const selector = style ? `button.button.${style}` : "button.button";
  return h(selector, { type: "button", onclick, ...attributes }, content);
}

export function iconButton(name, label, action, attributes) {
  const named = { "aria-label": label, title: label };
  return button(icon(name), action, { style: "quiet.square", ...named, ...attributes });
}
