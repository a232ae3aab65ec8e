import { h } from "../lib/dom.js";
import { count } from "../lib/words.js";
import { iconButton } from "./button.js";

/** A column has a `title`, a `cell(row)`, and maybe the `kind` that the style sheet sets it by. */
export function table({ name, columns, rows, key = (row) => row.id, footer }) {
  const head = ({ title, kind }) =>
    h("th", { scope: "col", class: kind }, kind === "buttons" ? h("span.unseen", title) : title);
  const line = (row) => h("tr", { "data-key": key(row) },
    columns.map(({ cell, kind }) => h("td", { class: kind }, cell(row))));
  return h("div.card", { "data-key": "table" },
    h("div.scroller",
      h("table", { "aria-label": name },
        h("thead", h("tr", columns.map(head))),
        h("tbody", rows.map(line)))),
    footer);
}

export const buttonsColumn = (buttons) =>
  ({ title: "Actions", kind: "buttons", cell: (row) => h("div.actions", buttons(row)) });

export const pageCount = ({ total, page_size }) => Math.max(1, Math.ceil(total / page_size));

export function pager(listing, turnTo) {
  const { total, page, page_size } = listing;
  const last = pageCount(listing);
  const [from, to] = [(page - 1) * page_size + 1, Math.min(page * page_size, total)];
  return h("nav.pager", { "aria-label": "Pages" },
    h("span", `${count(from)}–${count(to)} of ${count(total)}`),
    last > 1 && h("div.actions",
      iconButton("left", "Previous page", () => turnTo(page - 1), { disabled: page === 1 }),
      `Page ${count(page)} of ${count(last)}`,
      iconButton("right", "Next page", () => turnTo(page + 1), { disabled: page === last })));
}
