import { api } from "../lib/api.js";
import { fill, h, update } from "../lib/dom.js";
import { go, path } from "../lib/router.js";
import { duration, label, milliseconds, NONE, ratio } from "../lib/words.js";
import { figures, heading, status } from "../ui/parts.js";
import { callout, empty, live, reason } from "../ui/states.js";
import { tabs } from "../ui/tabs.js";
import { taskActions } from "./actions.js";
import { logView } from "./log.js";
import { reportView } from "./report.js";
import { settingsView } from "./settings.js";
import { isActive, progressBar } from "./status.js";
import { tagLinks } from "./tags.js";

function outcome(task) {
  const elapsed = task.started ? duration(task.started, task.finished ?? Date.now()) : NONE;
  if (task.status === "failed") return reason("The task failed", task.error);
  if (task.status === "stopped") {
    return callout("info", `Stopped at ${task.progress}%. Re-accelerate to edit and run again.`);
  }
  if (isActive(task)) {
    const phase = task.status === "queued" ? "Waiting for a worker" : task.phase;
    return figures({ Progress: progressBar(task), Phase: phase || NONE, Elapsed: elapsed });
  }
  const overall = task.report?.overall ?? {};
  return figures({
    "Speed-up": overall.significant
      ? h("span.good", ratio(task.speedup))
      : [ratio(task.speedup), task.speedup && h("small", " within noise")],
    "Baseline": milliseconds(overall.baseline_ms),
    "Optimized": milliseconds(overall.optimized_ms),
    "Took": elapsed,
  });
}

function summary(task, changed) {
  const { model } = task;
  const target = `${label(task.level)} on ${task.instance_type}`;
  return [
    heading({
      title: task.name,
      badge: status(task.status),
      about: h("div.named", `${model.name} · ${model.version} · ${target}`, tagLinks(task.tags)),
      back: { label: "Tasks", href: "#/tasks" },
      actions: taskActions(task, { changed, deleted: () => go("#/tasks") }),
    }),
    outcome(task),
  ];
}

/** The tabs, which are built once and then told of each change, so that they keep their state. */
function panels(task, signal) {
  const [report, settings] = [h("div"), h("div")];
  const log = logView(task.id, { signal, isGrowing: () => isActive(task) });
  const first = task.status === "completed" ? "Report" : "Log";
  let reported = false;
  fill(report, empty("task", "No report yet", "It appears here when the task completes."));

  function show(latest, datasets) {
    task = latest;
    update(settings, settingsView(task, datasets));
    if (task.status !== "completed" || reported) return;
    reported = true;
    fill(report, reportView(task));
  }
  return { node: tabs("Task", { Report: report, Log: log, Settings: settings }, first), show };
}

export function taskPage({ id, signal }) {
  const page = h("div.stack");
  let datasets, below;

  async function load() {
    datasets ??= (await api.get("datasets")).datasets;
    return api.get(path`tasks/${id}`);
  }

  function render(task) {
    if (!below) page.append((below = panels(task, signal)).node);
    below.show(task, datasets);
    return summary(task, top.refresh);
  }

  const top = live({ signal, load, render, pause: (task) => (isActive(task) ? 1000 : 5000) });
  page.append(top.node);
  return page;
}
