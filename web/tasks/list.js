import { api } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { path, remember } from "../lib/router.js";
import { debounced, poll } from "../lib/timing.js";
import { label } from "../lib/words.js";
import { button } from "../ui/button.js";
import { select, setOptions } from "../ui/field.js";
import { icon } from "../ui/icons.js";
import { aside, heading, searchBox, speedup, status, when } from "../ui/parts.js";
import { empty, live } from "../ui/states.js";
import { buttonsColumn, pageCount, pager, table } from "../ui/table.js";
import { taskActions } from "./actions.js";
import { isActive, isRunning, progressBar, STATUSES } from "./status.js";
import { tagLinks } from "./tags.js";

const PAGE_SIZE = 20;

const newTask = () => h("a.button.primary", { href: "#/tasks/new" }, icon("plus"), "New task");

function name(task) {
  return [
    h("a.name", { href: path`#/tasks/${task.id}` }, task.name),
    h("div.named.small", `${task.model.name} · ${task.model.version}`, tagLinks(task.tags)),
  ];
}

function progress(task) {
  if (task.status === "failed") return h("div.excerpt", { title: task.error }, task.error);
  return [progressBar(task), isRunning(task) && aside(task.phase)];
}

const target = (task) => [label(task.level), aside(task.instance_type)];

const columns = (changed) => [
  { title: "Task", kind: "main", cell: name },
  { title: "Status", kind: "state", cell: (task) => status(task.status) },
  { title: "Progress", kind: "gauge", cell: progress },
  { title: "Speed-up", kind: "number", cell: speedup },
  { title: "Target", kind: "minor narrow", cell: target },
  { title: "Created", kind: "minor time", cell: (task) => when(task.created) },
  buttonsColumn((task) => taskActions(task, { changed, compact: true })),
];

function tagFilter(initial, signal, onchange) {
  const node = h("select", { "aria-label": "Tag", onchange });
  function offer(tags, chosen = node.value) {
    const all = [...new Set([...tags, chosen])].filter(Boolean);
    setOptions(node, [["", "All tags"], ...all.map((tag) => [tag, tag])], chosen);
  }
  offer([], initial);
  let known;
  const refresh = poll({
    signal,
    load: () => api.get("tags"),
    pause: () => 15_000,
    // Replacing the options disturbs an open list, so only news does.
    show: ({ tags }) => String(tags) !== String(known) && offer((known = tags)),
    fail: () => {},
  });
  return { node, refresh };
}

export function tasksPage({ query, signal }) {
  let page = Math.max(1, parseInt(query.page) || 1);
  const restart = () => turnTo(1);
  const search = searchBox("Search tasks", { value: query.search, oninput: debounced(restart) });
  const tags = tagFilter(query.tag, signal, restart);
  const controls = {
    search: search.querySelector("input"),
    status: select([["", "All statuses"], ...STATUSES.map((each) => [each, label(each)])],
      { "aria-label": "Status", value: query.status, onchange: restart }),
    tag: tags.node,
  };
  const filters = () =>
    ({ search: controls.search.value.trim(), status: controls.status.value, tag: tags.node.value });

  function turnTo(number) {
    if (signal.aborted) return;
    page = number;
    remember({ ...filters(), page: page > 1 && page });
    return list.refresh();
  }

  function clearFilters() {
    for (const control of Object.values(controls)) control.value = "";
    controls.search.focus();
    return restart();
  }

  async function load() {
    const listing = await api.get("tasks", { ...filters(), page, page_size: PAGE_SIZE });
    // Deletions can leave the page beyond the end.
    if (listing.page > pageCount(listing)) turnTo(pageCount(listing));
    return listing;
  }

  function render(listing) {
    if (listing.total) {
      return table({
        name: "Tasks",
        columns: columns(() => Promise.all([list.refresh(), tags.refresh()])),
        rows: listing.tasks,
        footer: pager(listing, turnTo),
      });
    }
    if (Object.values(filters()).some(Boolean)) {
      return empty("search", "No task matches", "Search looks at names, models and ids.",
        button("Clear filters", clearFilters));
    }
    return empty("task", "No tasks yet",
      "A task makes a model faster on one kind of machine, and checks that its answers hold.",
      newTask());
  }

  const pause = ({ tasks }) => (tasks.some(isActive) ? 1000 : 3000);
  const list = live({ signal, load, render, pause });
  return h("div.stack",
    heading({ title: "Tasks", about: "Optimizations, newest first.", actions: newTask() }),
    h("div.filters", search, controls.status, controls.tag),
    list.node);
}
