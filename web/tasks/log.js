import { api } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { saveAs } from "../lib/download.js";
import { path } from "../lib/router.js";
import { poll } from "../lib/timing.js";
import { iconButton } from "../ui/button.js";

/** Follows a task's log. It scrolls along only for a reader who is at its end. */
export function logView(id, { signal, isGrowing }) {
  const text = h("pre.log", { role: "log", "aria-label": "Log", "aria-live": "off", tabindex: 0 });
  // One decoder for all parts, since a part may end within a character.
  const decoder = new TextDecoder();
  let offset = 0;
  let following = true;

  async function load() {
    const response = await api.open(path`tasks/${id}/log`, { offset });
    return { end: Number(response.headers.get("Log-Size")), bytes: await response.arrayBuffer() };
  }

  function follow() {
    if (following) text.scrollTop = text.scrollHeight;
  }

  function show({ end, bytes }) {
    offset = end;
    if (!bytes.byteLength) return;
    text.append(decoder.decode(bytes, { stream: true }));
    follow();
  }

  text.onscroll = () => (following = text.scrollTop + text.clientHeight >= text.scrollHeight - 8);
  // A hidden panel cannot scroll, so it catches up when it is shown.
  new ResizeObserver(follow).observe(text);
  const pause = ({ bytes }) => (isGrowing() || bytes.byteLength ? 1000 : 5000);
  // The page's heading polls too, and reports what is wrong.
  poll({ signal, load, show, pause, fail: () => {} });

  const save = () => saveAs(`${id}.log`, new Blob([text.textContent]));
  return h("div.code", text, iconButton("download", "Download the log", save));
}
