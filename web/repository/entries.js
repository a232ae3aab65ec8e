// The pages of models and of datasets, with a row for each version.

import { api } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { path } from "../lib/router.js";
import { count, label, mentions, size } from "../lib/words.js";
import { newTaskAddress } from "../tasks/form/address.js";
import { button, iconButton } from "../ui/button.js";
import { confirmDelete } from "../ui/dialog.js";
import { icon } from "../ui/icons.js";
import { aside, heading, searchBox, when } from "../ui/parts.js";
import { empty, live } from "../ui/states.js";
import { buttonsColumn, table } from "../ui/table.js";
import { openAdd } from "./add.js";
import { DATASETS, MODELS, sourceFilter } from "./kinds.js";

const NAME = {
  title: "Name",
  kind: "main",
  cell: ({ name, version, uploaded, path: folder }) => [
    h("div.named", h("span.name", name), h("span.muted", version)),
    aside(uploaded ? "Uploaded" : folder),
  ],
};
const SIZE = { title: "Size", kind: "number", cell: (entry) => size(entry.bytes) };
const ADDED = { title: "Added", kind: "minor time", cell: (entry) => when(entry.created) };

function formats({ files }) {
  const note = files.some((file) => file.runs_code) && "Needs --trust-code";
  return [[...new Set(files.map((file) => label(file.format)))].join(", "), aside(note)];
}

function fileNames({ files }) {
  return [
    files.slice(0, 3).map((file) => aside(file.path === "." ? "The whole folder" : file.path)),
    files.length > 3 && aside(`and ${count(files.length - 3)} more`),
  ];
}

function optimizeLink({ name, version, files }) {
  const href = newTaskAddress({ name, models: [{ name, version, file: files[0]?.path }] });
  return h("a.button.small", { href }, "Optimize");
}

function entriesPage(kind, signal, { columns, firstAction }) {
  const redraw = () => list.redraw();
  const search = searchBox(`Search ${kind.route}`, { oninput: redraw });
  const source = kind.hasSource ? sourceFilter({ onchange: redraw }) : null;
  const add = (like) => openAdd(kind, { added: list.refresh, like });
  const addButton = () => button([icon("plus"), `Add ${kind.noun}`], add, { style: "primary" });

  function remove({ id, name, version, uploaded }) {
    confirmDelete({
      title: `Delete ${name} ${version}?`,
      text: uploaded ? "Its uploaded files go with it." : "Its files stay where they are.",
      action: () => api.delete(path`${kind.route}/${id}`).then(list.refresh),
    });
  }

  const actions = buttonsColumn((entry) => [
    firstAction?.(entry),
    iconButton("plus", "Add a version", () => add(entry)),
    iconButton("trash", "Delete", () => remove(entry)),
  ]);

  function render({ [kind.route]: entries }) {
    if (!entries.length) {
      return empty(kind.noun, `No ${kind.route} yet`,
        `${kind.contents}. Upload the files, or name a folder on the server.`, addButton());
    }
    const typed = search.querySelector("input").value;
    const rows = entries.filter((entry) =>
      mentions(typed, entry.name) && (!source?.value || entry.source === source.value));
    if (!rows.length) return empty("search", `No ${kind.noun} matches`, "Search looks at names.");
    return table({ name: kind.title, columns: [NAME, ...columns, SIZE, ADDED, actions], rows });
  }

  const list = live({ signal, load: () => api.get(kind.route), render });
  return h("div.stack",
    heading({ title: kind.title, about: kind.about, actions: addButton() }),
    h("div.filters", search, source),
    list.node);
}

export const modelsPage = ({ signal }) => entriesPage(MODELS, signal, {
  columns: [
    { title: "Source", kind: "minor", cell: (entry) => label(entry.source) },
    { title: "Format", cell: formats },
    { title: "Files", kind: "minor", cell: fileNames },
  ],
  firstAction: optimizeLink,
});

export const datasetsPage = ({ signal }) => entriesPage(DATASETS, signal, {
  columns: [
    { title: "Format", cell: formats },
    { title: "Samples", kind: "number", cell: (entry) => count(entry.files.length) },
  ],
});
