// Modal forms. The browser's own dialog traps focus, closes on Escape and gives focus back.

import { h, uniqueId } from "../lib/dom.js";
import { button } from "./button.js";
import { form, submitButton } from "./form.js";

/** Closes once `submit(signal)` has done its work. The signal fires if the user gives up first. */
export function openDialog({ title, content, confirm, style, submit }) {
  const open = new AbortController();
  const id = uniqueId();
  const close = () => node.close();

  function onclose() {
    open.abort();
    node.remove();
  }

  async function finish() {
    if ((await submit(open.signal)) !== KEEP_OPEN) close();
  }

  const node = h("dialog", { "aria-labelledby": id, onclose },
    form(finish,
      h("h2", { id }, title),
      content,
      submitButton(confirm, { style, beside: button("Cancel", close) })));
  document.body.append(node);
  node.showModal();
}

/** What `submit` gives if the dialog has more to say. */
export const KEEP_OPEN = Symbol("keep open");

export function confirmDelete({ title, text, action }) {
  openDialog({ title, content: h("p", text), confirm: "Delete", style: "danger", submit: action });
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}
