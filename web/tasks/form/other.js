// The settings that few tasks need, folded away. A new one is a line in the list.

import { h } from "../../lib/dom.js";
import { field, select, textInput } from "../../ui/field.js";

export const asText = (value) => (Array.isArray(value) ? value.join(", ") : String(value ?? ""));

// A kind makes a control from the text of a value, and parses such a text again.
const text = { control: (value) => textInput({ value }), parse: String };

const names = {
  ...text,
  parse: (typed) => typed.split(",").map((name) => name.trim()).filter(Boolean),
};

const number = (attributes) => ({
  control: (value) => h("input", { type: "number", min: 0, step: "any", value, ...attributes }),
  parse: Number,
});

const oneOf = (list) => ({
  control: (value, capabilities) =>
    select([["", "Default"], ...list(capabilities).map((each) => [each, each])], { value }),
  parse: String,
});

const steps = {
  control(value, capabilities) {
    const off = names.parse(value);
    const node = h("div.checks", capabilities.steps.map((step) =>
      h("label",
        h("input", { type: "checkbox", value: step, checked: off.includes(step) }),
        step)));
    const get = () => asText([...node.querySelectorAll(":checked")].map((box) => box.value));
    return Object.defineProperty(node, "value", { get });
  },
  parse: names.parse,
  group: true,
};

const devices = ({ instance_types: types }) => [...new Set(types.map(({ device }) => device))];

export const OTHER_SETTINGS = [
  ["budget", "Tuning budget", number({ placeholder: 30 }), "Seconds for timing and tuning."],
  ["threads", "Threads", number({ step: 1, max: 256 }), "The most that the model may use."],
  ["max_error", "Largest error", number(), "Relative L2, in each output. Else the level’s."],
  ["calibration", "Calibration method", oneOf(() => ["mse", "min-max", "percentile"]),
    "How INT8 finds its scales. The default is mse."],
  ["inputs", "Start at", names, "Tensors or nodes to cut the graph at, with commas."],
  ["outputs", "End at", names, "The same, for the graph’s end."],
  ["layout", "Layout", oneOf(() => ["auto", "plain"]), "Plain keeps the source’s."],
  ["device_type", "Device", oneOf(devices), "The kind of hardware to optimize for."],
  ["signature", "Signature", text, "The one to take from a SavedModel."],
  ["saved_model_tags", "SavedModel tags", names, "Those of the graph to take, with commas."],
  ["weights", "Weights", text, "The file that goes with a prototxt or a config."],
  ["disabled_passes", "Steps to leave out", steps],
].map(([name, label, kind, hint]) => ({ name, label, kind, hint }));

export function otherSettings(capabilities, settings) {
  const items = OTHER_SETTINGS.map(({ kind, ...about }) => {
    const control = kind.control(asText(settings[about.name]), capabilities);
    const typed = () => control.value.trim();
    return {
      node: field({ ...about, control, group: kind.group }),
      read: () => [about.name, typed() ? kind.parse(typed()) : null],
      summary: () => typed() && about.label,
    };
  });
  // Folded settings still count, so the fold names those that are set.
  const changed = h("span.muted");
  function summarize() {
    changed.textContent = asText(items.map((item) => item.summary()).filter(Boolean));
  }
  summarize();
  return {
    node: h("details.card", { oninput: summarize },
      h("summary", h("h2", "Other settings"), changed),
      h("div.pair", items.map((item) => item.node))),
    read: () => Object.fromEntries(items.map((item) => item.read())),
  };
}
