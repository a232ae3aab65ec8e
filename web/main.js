// The console's entry: shows the page that the address names, or sign-in if there is no token.

import { events } from "./lib/api.js";
import { h } from "./lib/dom.js";
import { match } from "./lib/router.js";
import { token } from "./lib/token.js";
import { datasetsPage, modelsPage } from "./repository/entries.js";
import { optimizedModelsPage } from "./repository/optimized.js";
import { servicePage } from "./services/details.js";
import { servicesPage } from "./services/list.js";
import { shell } from "./shell.js";
import { signInPage } from "./sign-in.js";
import { taskPage } from "./tasks/details.js";
import { taskFormPage } from "./tasks/form/page.js";
import { tasksPage } from "./tasks/list.js";
import { closeDialogs } from "./ui/dialog.js";
import { empty } from "./ui/states.js";

// A page takes its path's parts, the `query`, and a `signal` that fires when the user leaves it.
const ROUTES = {
  "tasks": tasksPage,
  "tasks/new": taskFormPage,
  "tasks/:id": taskPage,
  "tasks/:id/edit": taskFormPage,
  "models": modelsPage,
  "optimized": optimizedModelsPage,
  "datasets": datasetsPage,
  "services": servicesPage,
  "services/:name": servicePage,
};

function missingPage() {
  const home = h("a.button", { href: "#/tasks" }, "Go to the tasks");
  return empty("search", "No such page", "The address may be mistyped.", home);
}

const app = document.getElementById("app");
const frame = shell({ signOut });
let visit = new AbortController();

function leave() {
  visit.abort();
  visit = new AbortController();
  closeDialogs();
}

function signOut(reason) {
  token.forget();
  leave();
  app.replaceChildren(signInPage({ reason, done: render }));
  app.querySelector("input").focus();
}

function render() {
  token.takeFromAddress();
  if (!token.get()) return signOut();
  leave();
  if (!location.hash.slice(2)) history.replaceState(null, "", "#/tasks");
  if (!frame.node.isConnected) app.replaceChildren(frame.node);
  document.title = "Burnish";
  const { page = missingPage, section, context } = match(ROUTES, location.hash);
  frame.show(section, page({ ...context, signal: visit.signal }));
}

events.addEventListener("unauthorized", () => {
  signOut("The server does not accept your token. It may have started again with a new one.");
});
addEventListener("hashchange", render);
render();
