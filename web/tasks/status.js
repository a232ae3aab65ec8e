import { h } from "../lib/dom.js";

export const STATUSES = ["queued", "starting", "accelerating", "completed", "failed", "stopped"];

export const isRunning = ({ status }) => status === "starting" || status === "accelerating";
export const isActive = (task) => task.status === "queued" || isRunning(task);
export const canRestart = ({ status }) => status === "failed" || status === "stopped";

export function progressBar({ name, status, progress }) {
  return h("div.progress", { "data-status": status },
    h("progress", { max: 100, value: progress, "aria-label": `Progress of ${name}` }),
    h("span", `${progress}%`));
}
