// A plain link cannot carry the token, so files are fetched and then handed to the browser.

import { api } from "./api.js";
import { h } from "./dom.js";

export function saveAs(name, blob) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export async function download(path, query) {
  const response = await api.open(path, query);
  const name = /filename="([^"]+)"/.exec(response.headers.get("Content-Disposition"))?.[1];
  saveAs(name ?? "model", await response.blob());
}
