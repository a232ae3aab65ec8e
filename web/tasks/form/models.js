// Chooses among the repository's models, with a row for each file of each version.

import { fill, h, uniqueId } from "../../lib/dom.js";
import { label, mentions, size } from "../../lib/words.js";
import { openAdd } from "../../repository/add.js";
import { MODELS, sourceFilter } from "../../repository/kinds.js";
import { button } from "../../ui/button.js";
import { field, setError } from "../../ui/field.js";
import { icon } from "../../ui/icons.js";
import { aside, searchBox } from "../../ui/parts.js";

/** How a request names a row. */
export const toChoice = ({ entry, file }) =>
  ({ name: entry.name, version: entry.version, file: file.path });

/** Rows are newest first, so a choice without a version finds the newest. */
const isNamedBy = (choice) => ({ entry, file }) =>
  entry.name === choice.name &&
  entry.version === String(choice.version ?? entry.version) &&
  file.path === (choice.file ?? file.path);

export function modelPicker(entries, initial = [], { single, onchange }) {
  const group = uniqueId();
  const type = single ? "radio" : "checkbox";
  const rows = entries.flatMap(rowsOf);
  // In the order of choosing, which numbers the tasks.
  const chosen = new Set(initial.map((choice) => rows.find(isNamedBy(choice))).filter(Boolean));
  const source = sourceFilter({ onchange: filter });
  const search = searchBox("Search models", { oninput: filter, onkeydown: keepFromSubmitting });
  const list = h("div.picker");
  const note = h("p.picker-note");

  function rowsOf(entry) {
    return entry.files.map((file) => {
      const box = h("input", { type, name: group, onchange: () => choose(row, box.checked) });
      const node = h("label", box,
        h("div", h("span.name", entry.name), " ", h("span.muted", entry.version)),
        aside(file.path === "." ? "The whole folder" : file.path),
        h("span.muted", `${label(file.format)} · ${size(file.bytes)}`));
      const row = { entry, file, box, node };
      return row;
    });
  }

  function choose(row, wanted) {
    if (single) chosen.clear();
    if (wanted) chosen.add(row);
    else chosen.delete(row);
    mark();
    onchange();
  }

  function mark() {
    for (const row of rows) row.box.checked = chosen.has(row);
    gate.setCustomValidity(chosen.size ? "" : "Choose a model.");
  }

  // Chosen rows pass every filter, so that nothing unseen is ever submitted.
  function filter() {
    const typed = search.querySelector("input").value;
    for (const row of rows) {
      const { entry, file } = row;
      const isOfSource = !source.value || source.value === entry.source;
      const fits = isOfSource && mentions(typed, entry.name, file.path);
      row.node.hidden = !fits && !chosen.has(row);
    }
    note.hidden = rows.some((row) => !row.node.hidden);
    note.textContent = rows.length ? "No model matches." : "The repository has no models yet.";
  }

  function added(entry) {
    const fresh = rowsOf(entry);
    rows.unshift(...fresh);
    list.prepend(...fresh.map((row) => row.node));
    choose(fresh[0], true);
    filter();
    setError(node, "");
  }

  // Carries the rule that something be chosen, which no single box can.
  const gate = h("input", { hidden: true });
  const node = field({
    name: "models",
    label: single ? "Model" : "Models",
    group: true,
    control: [
      h("div.filters", source, search,
        button([icon("plus"), "Add model"], () => openAdd(MODELS, { added }))),
      list,
      gate,
    ],
  });
  // What is chosen already comes first, or a long list would hide it.
  fill(list, [...new Set([...chosen, ...rows])].map((row) => row.node), note);
  mark();
  filter();
  return { node, chosen: () => [...chosen], read: () => ({ models: [...chosen].map(toChoice) }) };
}

function keepFromSubmitting(event) {
  if (event.key === "Enter") event.preventDefault();
}
