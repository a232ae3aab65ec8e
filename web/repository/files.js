// Takes files or a folder from a dialog or a drop, each with its path within what is uploaded.

import { fill, h } from "../lib/dom.js";
import { plural, size } from "../lib/words.js";
import { button } from "../ui/button.js";
import { icon } from "../ui/icons.js";
import { toastError } from "../ui/toast.js";

const promised = (object, method) =>
  new Promise((resolve, reject) => object[method](resolve, reject));

async function filesUnder(entry) {
  if (entry.isFile) return [{ path: entry.fullPath.slice(1), file: await promised(entry, "file") }];
  const reader = entry.createReader();
  const children = [];
  // A reader gives a folder in batches.
  for (let batch; (batch = await promised(reader, "readEntries")).length;) children.push(...batch);
  return (await Promise.all(children.map(filesUnder))).flat();
}

export const totalBytes = (files) => files.reduce((sum, { file }) => sum + file.size, 0);

/** `onchange` is given a name that would suit the choice. */
export function filePicker(onchange) {
  const chosen = h("p", "Drop files or a folder here");
  const [someFiles, aFolder] = [{ multiple: true }, { webkitdirectory: true }].map((kind) =>
    h("input", { type: "file", hidden: true, onchange: picked, ...kind }));
  let files = [];

  function take(found) {
    if (!found.length) return;
    // A lone folder is the upload itself, so its name leaves the paths.
    const top = found[0].path.split("/")[0];
    const isFolder = found.every(({ path }) => path.startsWith(`${top}/`));
    const skipped = isFolder ? top.length + 1 : 0;
    files = found.map(({ path, file }) => ({ path: path.slice(skipped), file }));
    const what = files.length === 1 ? files[0].path : plural(files.length, "file");
    fill(chosen, h("strong", what), ` · ${size(totalBytes(files))}`);
    node.dispatchEvent(new Event("input", { bubbles: true }));
    onchange(isFolder ? top : top.replace(/\.[^.]*$/, ""));
  }

  function picked({ target }) {
    take([...target.files].map((file) => ({ path: file.webkitRelativePath || file.name, file })));
  }

  function hover(event) {
    event.preventDefault();
    node.classList.toggle("hovered", event.type === "dragover");
  }

  function ondrop(event) {
    hover(event);
    const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry());
    Promise.all(entries.filter(Boolean).map(filesUnder))
      .then((all) => take(all.flat()), toastError);
  }

  const node = h("div.dropzone", { ondragover: hover, ondragleave: hover, ondrop },
    icon("upload"),
    chosen,
    h("div.actions",
      button("Choose files", () => someFiles.click(), { style: "small" }),
      button("Choose a folder", () => aFolder.click(), { style: "small" })),
    someFiles,
    aFolder);
  return { node, files: () => files };
}
