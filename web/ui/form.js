import { fill, h } from "../lib/dom.js";
import { sentence } from "../lib/words.js";
import { whileBusy } from "./button.js";
import { reveal, setError } from "./field.js";
import { callout } from "./states.js";

/** The button, and above it a place for errors that belong to no field. */
export function submitButton(text, { style = "primary", beside } = {}) {
  return h("div.submit",
    h("div.form-error", { role: "alert" }),
    h("div.actions", beside, h(`button.button.${style}`, { type: "submit" }, text)));
}

/** Checks its fields and then calls `submit`. What that throws is shown where it belongs. */
export function form(submit, ...content) {
  const node = h("form.stack", { novalidate: true, onsubmit }, content);
  const fields = () => [...node.querySelectorAll(".field")];
  const showGeneral = (...what) => fill(node.querySelector(".form-error"), what);

  function check() {
    const wrong = fields().filter((each) => {
      const control = each.querySelector(":invalid");
      const missing = control?.validity.valueMissing && each.dataset.missing;
      setError(each, missing || (control?.validationMessage ?? ""));
      return control;
    });
    if (wrong.length) reveal(wrong[0]);
    return !wrong.length;
  }

  function show(error) {
    const culprit = error.field && fields().find((each) => each.dataset.field === error.field);
    if (!culprit) return showGeneral(callout("error", sentence(error.message)));
    // The server opens with the key, which goes without saying beside the field.
    setError(culprit, error.message.replace(`${error.field}: `, ""));
    reveal(culprit);
  }

  function onsubmit(event) {
    event.preventDefault();
    showGeneral();
    if (check()) whileBusy(node.querySelector("[type=submit]"), submit).catch(show);
  }

  return node;
}
