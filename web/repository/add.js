// Adds a version of a model or a dataset, by upload or from a path on the server.

import { api } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { size } from "../lib/words.js";
import { openDialog } from "../ui/dialog.js";
import { field, fieldError, radios, select, textInput } from "../ui/field.js";
import { toast } from "../ui/toast.js";
import { filePicker, totalBytes } from "./files.js";
import { SOURCES } from "./kinds.js";

// A way to add has a `node`, and a `send(fields, signal)` that gives the new entry.

function byUpload(kind, { max_upload_bytes: limit }, suggestName) {
  const picker = filePicker(suggestName);
  const bar = h("progress", { hidden: true, "aria-label": "Upload" });

  async function send(fields, signal) {
    const files = picker.files();
    if (!files.length) throw fieldError("file", "Choose what to upload.");
    if (totalBytes(files) > limit) {
      throw fieldError("file", `This is over ${size(limit)}. Add it by its path on the server.`);
    }
    const data = new FormData();
    for (const [key, value] of Object.entries(fields)) data.append(key, value);
    for (const { file, path } of files) data.append("file", file, path);
    bar.hidden = false;
    const progress = (part) => (bar.value = part);
    return api.upload(kind.route, data, { progress, signal }).finally(() => (bar.hidden = true));
  }

  const hint = `${kind.contents}. A .zip is unpacked. Up to ${size(limit)}.`;
  const control = [picker.node, bar];
  return { node: field({ name: "file", label: "Files", group: true, control, hint }), send };
}

function byPath(kind, { roots }) {
  const control = textInput({ placeholder: roots[0] && `${roots[0]}/…` });

  function send(fields) {
    const path = control.value.trim();
    if (!path) throw fieldError("path", "Give the path of a file or folder.");
    return api.post(kind.route, { ...fields, path });
  }

  const hint = roots.length
    ? `A file or folder under ${roots.join(" or ")}. It is not copied.`
    : "The server allows no folder. Start it with --root to allow one.";
  return { node: field({ name: "path", label: "Path", control, hint }), send };
}

/** With `like`, the dialog starts as a new version of that entry. */
export async function openAdd(kind, { added, like }) {
  const capabilities = await api.get("capabilities");
  const name = textInput({ value: like?.name, required: true, maxlength: 128 });
  const version = textInput({ placeholder: "The next one" });
  const source = select(SOURCES, { value: like?.source });
  let suggested = "";

  function suggestName(text) {
    if (name.value === suggested) name.value = suggested = text;
  }

  const ways = {
    upload: byUpload(kind, capabilities, suggestName),
    path: byPath(kind, capabilities),
  };
  const way = radios("segments", [["upload", "Upload"], ["path", "On the server"]],
    { role: "radiogroup", "aria-label": "Origin", value: "upload", onchange: showWay });
  const slot = h("div");

  function showWay() {
    slot.replaceChildren(ways[way.value].node);
  }

  async function submit(signal) {
    const fields = { name: name.value.trim() };
    if (version.value.trim()) fields.version = version.value.trim();
    if (kind.hasSource) fields.source = source.value;
    const entry = await ways[way.value].send(fields, signal);
    toast(`Added ${entry.name} ${entry.version}.`);
    added(entry);
  }

  showWay();
  openDialog({
    title: like ? `Add a version of ${like.name}` : `Add a ${kind.noun}`,
    content: [
      way,
      slot,
      field({ name: "name", label: "Name", control: name, missing: "Give it a name." }),
      h("div.pair",
        field({ name: "version", label: "Version", optional: true, control: version }),
        kind.hasSource && field({ name: "source", label: "Source", control: source })),
    ],
    confirm: "Add",
    submit,
  });
}
