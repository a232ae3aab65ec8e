import { api } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { download } from "../lib/download.js";
import { path } from "../lib/router.js";
import { label, mentions, size } from "../lib/words.js";
import { openDeploy } from "../services/deploy.js";
import { button, iconButton } from "../ui/button.js";
import { confirmDelete, openDialog } from "../ui/dialog.js";
import { field, radios } from "../ui/field.js";
import { aside, facts, heading, searchBox, speedup, when } from "../ui/parts.js";
import { empty, live } from "../ui/states.js";
import { buttonsColumn, table } from "../ui/table.js";

const COLUMNS = [
  {
    title: "Name",
    kind: "main",
    cell: ({ name, task, model }) => [
      h("a.name", { href: path`#/tasks/${task}` }, name),
      aside(`${model.name} · ${model.version}`),
    ],
  },
  { title: "Speed-up", kind: "number", cell: speedup },
  { title: "Target", cell: (saved) => [label(saved.level), aside(saved.instance_type)] },
  { title: "Engine", kind: "minor", cell: (saved) => saved.engine_version },
  { title: "Size", kind: "number", cell: (saved) => size(saved.bytes) },
  { title: "Saved", kind: "minor time", cell: (saved) => when(saved.created) },
];

function openDownload(saved) {
  const control = radios("cards", [
    ["", "The optimized model", `${size(saved.bytes)}, ready to run or serve.`],
    ["true", "The whole folder", "A zip archive that also has the original files."],
  ], { value: "" });
  openDialog({
    title: `Download ${saved.name}`,
    content: [
      field({ name: "all", label: "What to download", group: true, control }),
      facts({ "On the server": h("code", `${saved.path}/${saved.file}`) }),
    ],
    confirm: "Download",
    submit: () => download(path`optimized-models/${saved.id}/download`, { all: control.value }),
  });
}

export function optimizedModelsPage({ query, signal }) {
  const search = searchBox("Search optimized models",
    { value: query.search, oninput: () => list.redraw() });

  function remove(saved) {
    confirmDelete({
      title: `Delete ${saved.name}?`,
      text: ["Its folder goes with it: ", h("code", saved.path)],
      action: () => api.delete(path`optimized-models/${saved.id}`).then(list.refresh),
    });
  }

  const actions = buttonsColumn((saved) => [
    button("Deploy", () => openDeploy(saved), { style: "small" }),
    iconButton("download", "Download", () => openDownload(saved)),
    iconButton("trash", "Delete", () => remove(saved)),
  ]);

  function render({ optimized_models: all }) {
    if (!all.length) {
      return empty("model", "No optimized models yet",
        "Save a completed task, and its model is kept here.",
        h("a.button", { href: "#/tasks?status=completed" }, "Show completed tasks"));
    }
    const typed = search.querySelector("input").value;
    const rows = all.filter((saved) => mentions(typed, saved.name, saved.model.name, saved.id));
    if (!rows.length) return empty("search", "No model matches", "Search looks at names and ids.");
    return table({ name: "Optimized models", columns: [...COLUMNS, actions], rows });
  }

  const list = live({ signal, load: () => api.get("optimized-models"), render });
  return h("div.stack",
    heading({ title: "Optimized models", about: "Saved results, which outlive their tasks." }),
    h("div.filters", search),
    list.node);
}
