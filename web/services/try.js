// A form that sends one inference request, with a part for each of the model's inputs.

import { api } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { saveAs } from "../lib/download.js";
import { count, milliseconds, plural } from "../lib/words.js";
import { button } from "../ui/button.js";
import { codeBlock } from "../ui/code.js";
import { field, fieldError, textInput } from "../ui/field.js";
import { form, submitButton } from "../ui/form.js";
import { icon } from "../ui/icons.js";
import { elementCount, isFloat, plainValue, typeText } from "./tensors.js";

// Beyond these, JSON in a browser's tab is the wrong tool.
const MOST_SENT = 4_000_000;
const MOST_SHOWN = 200;

/** Brackets are only separators, so JSON and what NumPy prints can be pasted. */
const words = (text) => text.split(/[\s,[\]()]+/).filter(Boolean);

const BOOLS = new Map([["true", true], ["1", true], ["false", false], ["0", false]]);

function parseValue(word, datatype) {
  if (datatype === "BOOL") return BOOLS.get(word.toLowerCase());
  const value = Number(word);
  return (isFloat(datatype) ? Number.isFinite : Number.isSafeInteger)(value) ? value : undefined;
}

function inputFields(port) {
  const { name, datatype } = port;
  const [shapeKey, valuesKey] = [`shape ${name}`, `values ${name}`];
  const shapeInput = textInput({ value: port.example.join(", "), placeholder: "A scalar" });
  const valuesInput = textInput({ placeholder: isFloat(datatype) ? "Random" : "Ones" });
  const generated = () => (isFloat(datatype) ? Math.random() : plainValue(datatype));

  function readShape() {
    const shape = words(shapeInput.value.replace(/[*x×]/g, " ")).map(Number);
    if (!shape.every((size) => Number.isInteger(size) && size >= 0)) {
      throw fieldError(shapeKey, "Give whole numbers, with commas.");
    }
    if (elementCount(shape) > MOST_SENT) {
      throw fieldError(shapeKey, `This page sends ${count(MOST_SENT)} values at most.`);
    }
    return shape;
  }

  function readValues(length) {
    const values = words(valuesInput.value).map((word) => {
      const value = parseValue(word, datatype);
      if (value === undefined) throw fieldError(valuesKey, `“${word}” is no ${datatype}.`);
      return value;
    });
    if (values.length <= 1) return Array.from({ length }, () => values[0] ?? generated());
    if (values.length === length) return values;
    throw fieldError(valuesKey,
      `The shape takes ${plural(length, "value")}, not ${count(values.length)}.`);
  }

  return {
    node: h("fieldset.tensor",
      h("legend", h("strong", name), " ", h("code", typeText(port))),
      field({ name: shapeKey, label: "Shape", control: shapeInput }),
      field({ name: valuesKey, label: "Values", control: valuesInput })),
    read() {
      const shape = readShape();
      return { name, datatype, shape, data: readValues(elementCount(shape)) };
    },
  };
}

function outputView(output) {
  const values = output.data.flat(Infinity);
  const rest = values.length - MOST_SHOWN;
  return h("div.output", { role: "group", "aria-label": `Output ${output.name}` },
    h("p", h("strong", output.name), " ", h("code", typeText(output))),
    codeBlock(values.slice(0, MOST_SHOWN).map(String).join(", ")),
    rest > 0 && h("p.hint", `The download has ${count(rest)} more.`));
}

export function tryForm(url, model, answered) {
  const inputs = model.inputs.map(inputFields);
  const result = h("div.stack");

  async function submit() {
    fill(result);
    const request = { inputs: inputs.map((input) => input.read()) };
    const start = performance.now();
    const answer = await api.post(url, request).finally(answered);
    const save = () => saveAs(`${model.name}.json`, new Blob([JSON.stringify(answer)]));
    fill(result,
      answer.outputs.map(outputView),
      h("div.actions",
        button([icon("download"), "JSON"], save, { style: "small" }),
        h("span.muted", { role: "status" },
          `Answered in ${milliseconds(performance.now() - start)}, there and back`)));
  }

  return form(submit,
    inputs.map((input) => input.node),
    h("p.hint", "Give all values in row-major order, or one for all of them."),
    submitButton("Send request"),
    result);
}
