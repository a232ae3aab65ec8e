// What the model is optimized to, by which engine, and where. Only what the server has is offered.

import { h } from "../../lib/dom.js";
import { label } from "../../lib/words.js";
import { field, radios, select, setOptions, textInput } from "../../ui/field.js";
import { callout } from "../../ui/states.js";

const LEVELS = {
  lossless: "Keeps the model’s own precision.",
  fp16: "16 bits where that is faster and accurate enough.",
  int8: "Adds 8-bit integers where accuracy allows.",
};

export function levelField({ levels }, settings) {
  const control = radios("cards", levels.map((level) => [level, label(level), LEVELS[level]]),
    { value: levels.includes(settings.level) ? settings.level : levels[0] });
  return {
    node: field({ name: "level", label: "Level", group: true, control }),
    read: () => ({ level: control.value }),
  };
}

export function qatField(settings) {
  const control = h("input", { type: "checkbox", role: "switch", checked: Boolean(settings.qat) });
  const node = field({
    name: "qat",
    label: "Trained for quantization (QAT)",
    control,
    hint: "The task fails if the model carries no scales.",
  });
  node.classList.add("switch");
  return { node, read: () => ({ qat: control.checked }) };
}

export function engineField({ engine_versions: byFormat }, settings) {
  const control = h("select");

  function follow(rows) {
    const formats = rows.length ? rows.map(({ file }) => file.format) : Object.keys(byFormat);
    const lists = formats.map((format) => byFormat[format] ?? []);
    const shared = (lists[0] ?? []).filter((each) => lists.every((list) => list.includes(each)));
    const latest = new Set(lists.map((list) => list[0]));
    const title = latest.size === 1 && shared.length ? `Latest (${shared[0]})` : "Latest";
    const wanted = control.length ? control.value : settings.engine_version;
    setOptions(control, [["", title], ...shared.map((version) => [version, version])], wanted);
  }

  return {
    node: field({ name: "engine_version", label: "Engine version", control }),
    follow,
    read: () => ({ engine_version: control.value || null }),
  };
}

export function placementFields({ resource_groups: groups }, settings) {
  const group = select(
    groups.map(({ name, error, instance_types: types }) =>
      [name, error ? `${name} (unreachable)` : name, Boolean(error) || !types.length]),
    { value: settings.resource_group, required: true, onchange: () => offerTypes() });
  const type = h("select", { required: true });

  function offerTypes(wanted) {
    const types = groups.find(({ name }) => name === group.value)?.instance_types ?? [];
    setOptions(type, types.map((name) => [name, name]), wanted);
  }

  offerTypes(settings.instance_type);
  const moved = settings.instance_type && settings.instance_type !== type.value;
  return {
    node: [
      h("div.pair",
        field({
          name: "resource_group",
          label: "Resource group",
          control: group,
          hint: groups.map(({ name, error }) => error && h("p", `${name}: ${error}`)),
        }),
        field({
          name: "instance_type",
          label: "Instance type",
          control: type,
          hint: "The result can be deployed on this type only.",
        })),
      moved && callout("warning",
        `This was set up for ${settings.instance_type}, which is not on offer.`),
    ],
    read: () => ({ resource_group: group.value, instance_type: type.value }),
  };
}

export function outputField(capabilities, settings) {
  const value = settings.output_path ?? capabilities.output_path;
  const control = textInput({ value, required: true });
  return {
    node: field({
      name: "output_path",
      label: "Output path",
      control,
      missing: "Name a folder for the saved model.",
      hint: "A folder on the server, apart from the model’s own.",
    }),
    read: () => ({ output_path: control.value.trim() }),
  };
}
