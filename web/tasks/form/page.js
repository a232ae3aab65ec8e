// The form for a new task, and for re-accelerating an old one.
//
// It is made of parts. Each has a `node`, and a `read()` that gives its keys of the request. A key
// left to its default is null, because re-accelerating keeps the old value of one that is absent.

import { api } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { go, path } from "../../lib/router.js";
import { plural } from "../../lib/words.js";
import { field, textInput } from "../../ui/field.js";
import { form, submitButton } from "../../ui/form.js";
import { heading, section } from "../../ui/parts.js";
import { loaded, reason } from "../../ui/states.js";
import { toast } from "../../ui/toast.js";
import { tagsField } from "../tags.js";
import { settingsIn } from "./address.js";
import { datasetFields } from "./datasets.js";
import { modelPicker } from "./models.js";
import { otherSettings } from "./other.js";
import { engineField, levelField, outputField, placementFields, qatField } from "./target.js";
import { tensorInfoField } from "./tensor-info.js";

/** As the server will name them. */
function taskNames(name, models) {
  if (models.length === 1) return [name];
  return models.map((model, i) => `${name}-${model.name}-${model.version}#${i + 1}`);
}

function nameField(value, oninput) {
  const control = textInput({ value, required: true, maxlength: 128, oninput });
  return {
    node: field({ name: "name", label: "Name", control, missing: "Give the task a name." }),
    read: () => ({ name: control.value.trim() }),
  };
}

function taskForm({ capabilities, models, datasets, task, settings, signal }) {
  const name = nameField(settings.name, showNames);
  const tags = tagsField(settings.tags);
  const picker = modelPicker(models, settings.models, { single: Boolean(task), onchange: follow });
  const qat = qatField(settings);
  const tensorInfo = tensorInfoField(settings.tensor_info, {
    prefill: !task,
    picksOtherInputs: () => ["inputs", "signature", "saved_model_tags"]
      .some((key) => other.read()[key]?.length),
  });
  const data = datasetFields(datasets, settings, follow);
  const level = levelField(capabilities, settings);
  const engine = engineField(capabilities, settings);
  const placement = placementFields(capabilities, settings);
  const output = outputField(capabilities, settings);
  const other = otherSettings(capabilities, settings);
  const parts =
    [name, tags, picker, qat, tensorInfo, data, level, engine, placement, output, other];
  const preview = h("div.preview");

  function showNames() {
    const names = taskNames(name.read().name || "…", picker.read().models);
    fill(preview,
      h("h2", task ? "Runs again as" : names.length ? plural(names.length, "task") : "Tasks"),
      names.length
        ? h("ul", { "aria-label": "Task names" }, names.map((each) => h("li", each)))
        : h("p.muted", "Each model that you choose gets a task of its own."));
  }

  function follow() {
    tensorInfo.follow(picker.chosen(), { hasTestData: Boolean(data.read().test_data) });
    engine.follow(picker.chosen());
    showNames();
  }

  async function submit() {
    const request = Object.assign({}, ...parts.map((part) => part.read()));
    const tasks = task
      ? [await api.post(path`tasks/${task.id}/restart`, request)]
      : (await api.post("tasks", request)).tasks;
    if (tasks.length > 1) toast(`Started ${tasks.length} tasks.`);
    if (!signal.aborted) go(tasks.length > 1 ? "#/tasks" : path`#/tasks/${tasks[0].id}`);
  }

  follow();
  return form(submit, h("div.with-summary",
    h("div.stack",
      reason("The last attempt failed", task?.error),
      section("Task", null, h("div.pair", name.node, tags.node)),
      section("Source", null, picker.node, qat.node),
      section("Inputs", "The shapes and data on which the model is tuned and checked.",
        tensorInfo.node, data.node),
      section("Target", null, level.node, placement.node, h("div.pair", engine.node, output.node)),
      other.node),
    h("aside.card.padded.stack", preview, submitButton(task ? "Re-accelerate" : "Start"))));
}

export function taskFormPage({ id, query, signal }) {
  async function load() {
    const [capabilities, { models }, { datasets }, task] = await Promise.all([
      api.get("capabilities"),
      api.get("models"),
      api.get("datasets"),
      id && api.get(path`tasks/${id}`),
    ]);
    const settings = task
      ? { ...task.settings, name: task.name, tags: task.tags }
      : settingsIn(query);
    return { capabilities, models, datasets, task, settings, signal };
  }

  return h("div.stack",
    heading(id
      ? { title: "Re-accelerate", back: { label: "Task", href: path`#/tasks/${id}` } }
      : { title: "New task", back: { label: "Tasks", href: "#/tasks" } }),
    loaded(load, taskForm));
}
