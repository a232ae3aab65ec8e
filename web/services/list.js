import { api } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { path } from "../lib/router.js";
import { count, milliseconds } from "../lib/words.js";
import { iconButton } from "../ui/button.js";
import { confirmDelete } from "../ui/dialog.js";
import { aside, heading, status, when } from "../ui/parts.js";
import { empty, live } from "../ui/states.js";
import { buttonsColumn, table } from "../ui/table.js";

const COLUMNS = [
  {
    title: "Service",
    kind: "main",
    cell: ({ name, version, model_name: model }) => [
      h("a.name", { href: path`#/services/${name}` }, name),
      aside(`${model} · version ${version}`),
    ],
  },
  { title: "Status", kind: "state", cell: (each) => [status(each.status), aside(each.error)] },
  { title: "Requests", kind: "number", cell: (each) => count(each.requests) },
  { title: "Errors", kind: "number", cell: (each) => count(each.errors) },
  { title: "Mean time", kind: "number", cell: (each) => milliseconds(each.mean_ms) },
  { title: "Deployed", kind: "minor time", cell: (each) => when(each.deployed) },
];

export function deleteButton({ name }, deleted) {
  return iconButton("trash", "Delete", () => confirmDelete({
    title: `Delete ${name}?`,
    text: "It answers the requests that it has, and takes no more. Its model stays saved.",
    action: () => api.delete(path`services/${name}`).then(deleted),
  }));
}

export function servicesPage({ signal }) {
  function render({ services }) {
    if (!services.length) {
      return empty("service", "No services yet",
        "Deploy an optimized model, and any client of the Open Inference Protocol can call it.",
        h("a.button", { href: "#/optimized" }, "Choose a model"));
    }
    const columns = [...COLUMNS, buttonsColumn((each) => deleteButton(each, list.refresh))];
    return table({ name: "Services", columns, rows: services, key: (each) => each.name });
  }

  const list = live({ signal, load: () => api.get("services"), render, pause: () => 2000 });
  return h("div.stack",
    heading({ title: "Services", about: "Deployed models. Counts begin when the server starts." }),
    list.node);
}
