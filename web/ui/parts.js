// Small pieces that many pages share.

import { h } from "../lib/dom.js";
import { ago, fullTime, label, ratio } from "../lib/words.js";
import { icon } from "./icons.js";

/** Also names the browser's tab. `back` is the label and address of the page above. */
export function heading({ title, about, back, badge, actions }) {
  document.title = `${title} · Burnish`;
  return h("header.heading",
    back && h("a.back", { href: back.href }, icon("left"), back.label),
    h("div.heading-text",
      h("div.title", h("h1", title), badge),
      about && h("div.about", about)),
    h("div.actions", actions));
}

export const status = (name) => h("span.status", { "data-status": name }, label(name));

export const speedup = ({ speedup: value }) => h(value ? "strong" : "span.muted", ratio(value));

export const when = (time) => h("time", { datetime: time, title: fullTime(time) }, ago(time));

/** A line of less weight, cut off where it would make its table too wide. */
export const aside = (text) => text && h("div.aside", { title: text }, text);

const pairs = (entries) => Object.entries(entries)
  .filter(([, value]) => value || value === 0)
  .map(([term, value]) => h("div", { "data-key": term }, h("dt", term), h("dd", value)));

/** Headline numbers by their names. */
export const figures = (entries) => h("dl.card.figures", pairs(entries));

/** Values by their names, less those that are missing. */
export const facts = (entries) => h("dl.facts", pairs(entries));

export function section(title, about, ...content) {
  return h("section.card.padded.stack",
    h("header", h("h2", title), about && h("p.muted", about)),
    content);
}

export function searchBox(name, attributes) {
  return h("div.search", icon("search"),
    h("input", { type: "search", "aria-label": name, placeholder: name, ...attributes }));
}
