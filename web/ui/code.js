import { h } from "../lib/dom.js";
import { iconButton } from "./button.js";
import { toast } from "./toast.js";

/** Text to read and copy. */
export function codeBlock(text) {
  const block = h("pre", { tabindex: 0 }, text);
  async function copy() {
    // Browsers withhold the clipboard from plain HTTP, except on loopback.
    if (!navigator.clipboard) return getSelection().selectAllChildren(block);
    await navigator.clipboard.writeText(text);
    toast("Copied.");
  }
  return h("div.code", block, iconButton("copy", navigator.clipboard ? "Copy" : "Select", copy));
}
