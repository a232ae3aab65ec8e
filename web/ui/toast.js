import { h } from "../lib/dom.js";
import { sentence } from "../lib/words.js";
import { icon } from "./icons.js";

function show(tone, message) {
  const dismiss = () => node.remove();
  const node = h(`div.toast.${tone}`,
    icon(tone === "error" ? "alert" : "check"),
    h("p", message),
    h("button.button.quiet.square", { type: "button", "aria-label": "Dismiss", onclick: dismiss },
      icon("close")));
  const stack = document.getElementById("toasts");
  stack.append(node);
  if (stack.children.length > 3) stack.firstChild.remove();
  setTimeout(dismiss, tone === "error" ? 20_000 : 5000);
}

export const toast = (message) => show("success", message);
export const toastError = (error) => show("error", sentence(error.message));
