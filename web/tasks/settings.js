import { h } from "../lib/dom.js";
import { withQuery } from "../lib/router.js";
import { fullTime, label } from "../lib/words.js";
import { facts, section } from "../ui/parts.js";
import { newTaskAddress } from "./form/address.js";
import { asText, OTHER_SETTINGS } from "./form/other.js";

export function settingsView(task, datasets) {
  const { settings, model, optimized_model: saved } = task;
  const code = (text) => text && h("code", text);
  const time = (value) => value && fullTime(value);
  const others = OTHER_SETTINGS.map((each) => [each.label, asText(settings[each.name])]);

  function dataset(id) {
    const found = datasets.find((each) => each.id === id);
    return found ? `${found.name} · ${found.version}` : id && `${id} (deleted)`;
  }

  return h("div.columns",
    section("Settings", null,
      facts({
        "Model": `${model.name} · ${model.version}`,
        "File": code(model.file),
        "Format": label(model.format),
        "QAT": settings.qat ? "Yes" : "No",
        "Tensor Information": code(settings.tensor_info) || "From the model or the test data",
        "Test data": dataset(settings.test_data) || "Generated",
        "Calibration data": dataset(settings.calib_data) || "None",
        "Level": label(task.level),
        "Engine version": settings.engine_version ?? "Latest",
        "Resource group": task.resource_group,
        "Instance type": task.instance_type,
        "Output path": code(settings.output_path),
        ...Object.fromEntries(others),
      }),
      h("div.actions",
        h("a.button.small", { href: newTaskAddress(settings) }, "Copy to a new task"))),
    section("History", null,
      facts({
        "Id": code(task.id),
        "Attempt": task.attempt,
        "Created": time(task.created),
        "Started": time(task.started),
        "Finished": time(task.finished),
        "Saved as": saved && h("a", { href: withQuery("#/optimized", { search: saved }) }, saved),
      })));
}
