// What can be done to a task, from the list or from its own page.

import { api } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { path } from "../lib/router.js";
import { openDeploy } from "../services/deploy.js";
import { button, iconButton } from "../ui/button.js";
import { confirmDelete, openDialog } from "../ui/dialog.js";
import { toast } from "../ui/toast.js";
import { canRestart, isActive, isRunning } from "./status.js";
import { tagsField } from "./tags.js";

/** The one step that leads on from the task's status, then tags and deletion. */
export function taskActions(task, { changed, deleted = changed, compact }) {
  const address = path`tasks/${task.id}`;
  const style = compact ? "small" : "primary";

  async function stop() {
    await api.post(`${address}/stop`).finally(changed);
  }

  async function save() {
    const saved = await api.post(`${address}/save`).finally(changed);
    toast(`Saved to ${saved.path}`);
  }

  function deploy() {
    openDeploy({ id: task.optimized_model, name: task.name, instance_type: task.instance_type });
  }

  function editTags() {
    const tags = tagsField(task.tags);
    openDialog({
      title: `Tags of ${task.name}`,
      content: tags.node,
      confirm: "Save tags",
      submit: () => api.put(`${address}/tags`, tags.read()).then(changed),
    });
  }

  function remove() {
    confirmDelete({
      title: `Delete ${task.name}?`,
      text: task.optimized_model
        ? "Its log and report go with it. The model that it saved stays in the repository."
        : "Its log and any result go with it.",
      action: () => api.delete(address).then(deleted),
    });
  }

  function nextStep() {
    if (isActive(task)) {
      // With its own key, Stop cannot turn into Save halfway through a click.
      return button("Stop", stop, { style: compact && style, "data-key": "stop" });
    }
    if (canRestart(task)) {
      return h(`a.button.${style}`, { href: `#/${address}/edit` }, "Re-accelerate");
    }
    if (task.optimized_model) return button("Deploy", deploy, { style });
    return button(compact ? "Save" : "Save to repository", save, { style });
  }

  return [
    nextStep(),
    iconButton("tag", "Edit tags", editTags, { "data-key": "tags" }),
    iconButton("trash", "Delete", remove, { "data-key": "delete", disabled: isRunning(task) }),
  ];
}
