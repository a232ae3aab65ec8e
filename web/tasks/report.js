import { api } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { saveAs } from "../lib/download.js";
import { path } from "../lib/router.js";
import { button } from "../ui/button.js";
import { icon } from "../ui/icons.js";
import { loaded } from "../ui/states.js";

// The report is a page of its own. Here it fills a card, under a larger title.
const EMBEDDED = `
  body { max-width: none; margin: 1.25rem 1.5rem; padding: 0; font-size: 14px; }
  h1 { font-size: 1.15rem; }
  h2 { font-size: 1rem; }`;

function frame(html) {
  // No script runs in it. Sharing the origin only lets this page measure its height.
  const node = h("iframe.report", { title: "Report", sandbox: "allow-same-origin", srcdoc: html });
  node.onload = () => {
    const { head, documentElement: root } = node.contentDocument;
    head.append(h("style", EMBEDDED));
    const fit = () => (node.style.height = `${root.offsetHeight + 1}px`);
    new ResizeObserver(() => requestAnimationFrame(fit)).observe(root);
  };
  return node;
}

export function reportView(task) {
  const load = async () => (await api.open(path`tasks/${task.id}/report`)).text();
  const offer = (kind, text) => button([icon("download"), kind.toUpperCase()],
    () => saveAs(`${task.name}.${kind}`, new Blob([text])), { style: "small" });
  return loaded(load, (html) => [
    h("div.card", frame(html)),
    h("div.actions", offer("html", html), offer("json", JSON.stringify(task.report, null, 2))),
  ]);
}
