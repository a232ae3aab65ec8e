// A link can fill in the form for a new task.

import { withQuery } from "../../lib/router.js";

export const newTaskAddress = (settings) =>
  withQuery("#/tasks/new", { settings: JSON.stringify(settings) });

export function settingsIn(query) {
  try {
    return { ...JSON.parse(query.settings ?? "{}") };
  } catch {
    throw new Error("The settings in this address are damaged. It may have been cut short.");
  }
}
