// A field is a control with its label, its hint, and a place for what is wrong with it.

import { fill, h, uniqueId } from "../lib/dom.js";
import { sentence } from "../lib/words.js";

const CONTROLS = "input:not([hidden]), select, textarea";

/**
 * `name` is the request's key, by which the server's errors find the field. `missing` is what to
 * say if a required one is empty. A `group` has several controls under one label.
 */
export function field({ name, label, control, hint, missing, optional, group }) {
  const [id, hintId, errorId] = [uniqueId(), uniqueId(), uniqueId()];
  const node = h("div.field", { "data-field": name, "data-missing": missing },
    h("div.label",
      group ? h("span", { id }, label) : h("label", { for: id }, label),
      optional && h("span.optional", "optional")),
    control,
    h("p.field-error", { id: errorId, "aria-live": "polite" }),
    hint && h("div.hint", { id: hintId }, hint));
  const target = group ? node : node.querySelector(CONTROLS);
  if (group) node.role = "group";
  target.setAttribute(group ? "aria-labelledby" : "id", id);
  target.setAttribute("aria-describedby", hint ? `${errorId} ${hintId}` : errorId);
  node.addEventListener("input", () => setError(node, ""));
  return node;
}

export function setError(node, message) {
  node.querySelector(".field-error").textContent = sentence(message);
  node.querySelector("[aria-describedby]")?.setAttribute("aria-invalid", Boolean(message));
}

export function reveal(node) {
  node.closest("details")?.setAttribute("open", "");
  node.scrollIntoView({ block: "center" });
  node.querySelector(`${CONTROLS}, button`).focus({ preventScroll: true });
}

/** An error that a form shows by the field of this name, as it does the server's. */
export const fieldError = (name, message) => Object.assign(new Error(message), { field: name });

/** For names and paths, which a browser should neither correct nor complete. */
export const textInput = (attributes) =>
  h("input", { type: "text", autocomplete: "off", spellcheck: "false", ...attributes });

/** `options` are pairs of value and text. `wanted` is chosen if it is there, or else the first. */
export function setOptions(node, options, wanted = node.value) {
  fill(node, options.map(([value, text, disabled]) =>
    h("option", { value, disabled, selected: value === wanted && !disabled }, text)));
  return node;
}

export const select = (options, { value, ...attributes } = {}) =>
  setOptions(h("select", attributes), options, value);

/** Radio buttons, set as "segments" or "cards". `options` are value, title and maybe a text. */
export function radios(style, options, { value, ...attributes }) {
  const name = uniqueId();
  const node = h(`div.${style}`, attributes, options.map(([option, title, text]) =>
    h("label",
      h("input", { type: "radio", name, value: option, checked: option === value }),
      h("span", title),
      text && h("small", text))));
  return Object.defineProperty(node, "value", { get: () => node.querySelector(":checked")?.value });
}
