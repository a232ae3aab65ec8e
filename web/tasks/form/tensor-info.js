// Tensor Information: suggested by the chosen models until the user writes some, and checked by
// the server as it changes.

import { api } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { path } from "../../lib/router.js";
import { debounced } from "../../lib/timing.js";
import { field, setError } from "../../ui/field.js";
import { icon } from "../../ui/icons.js";
import { callout } from "../../ui/states.js";
import { toChoice } from "./models.js";

const HINT = ["A line for each input: a shape, ", h("code", "image:float(1*3*224*224)"),
  ", a range, ", h("code", "ids:int64(1*4,1*384)"), ", or a set, ",
  h("code", "x:half([1*64,8*64])"), "."];

/** The text that suits all of `readings`, and what the user should know about it. */
function suggest(readings, hasTestData) {
  const [first] = readings;
  if (!first || readings.some((each) => each.problem)) return { text: "" };
  if (readings.some((each) => each.tensor_info !== first.tensor_info)) {
    return { text: "", why: "The models’ inputs differ. Left empty, each takes its own." };
  }
  const { tensor_info: text, inputs, assumed } = first;
  if (!assumed) return { text, inputs };
  // Stated shapes outrank the samples', and a guess should not.
  if (hasTestData) return { text: "", inputs, why: "Left empty, the test data gives the shapes." };
  if (first.note) return { text, inputs, why: `Give shapes or test data: ${first.note}` };
  return { text, inputs, why: "The model leaves sizes open, and these are a guess. Put in yours." };
}

function warning({ name, problem, unsupported }) {
  if (problem) return callout("warning", `The inputs of ${name} could not be read: ${problem}`);
  return unsupported.length > 0 && callout("warning",
    `Burnish cannot run all of ${name}:`, h("ul", unsupported.map((each) => h("li", each))));
}

export function tensorInfoField(initial, { prefill, picksOtherInputs }) {
  const checkSoon = debounced(check);
  const input = h("textarea", { rows: 3, spellcheck: "false", value: initial, oninput });
  const verdict = h("p.verdict", { "aria-live": "polite" });
  const notes = h("div.notes");
  const node = field({
    name: "tensor_info",
    label: "Tensor Information",
    optional: true,
    control: [input, verdict],
    hint: HINT,
  });
  const cache = new Map();
  let isUsers = Boolean(initial) || !prefill;
  let rows = [];

  function oninput() {
    isUsers = true;
    notes.querySelector(".callout.info")?.remove();
    fill(verdict);
    checkSoon();
  }

  async function check() {
    const [text, asked] = [input.value, rows];
    const models = picksOtherInputs() ? [] : asked.map(toChoice);
    // If the check itself fails, nothing is claimed. The server checks again on submission.
    const { valid, error } = text.trim()
      ? await api.post("tensor-info", { text, models }).catch(() => ({}))
      : {};
    if (text !== input.value || asked !== rows) return;
    setError(node, error ?? "");
    fill(verdict, valid && [icon("check"), models.length ? "Fits the model" : "Well formed"]);
  }

  function read(row) {
    const { entry, file } = row;
    if (!cache.has(row)) {
      cache.set(row, api.open(path`models/${entry.id}/tensor-info`, { file: file.path })
        .then((response) => response.json())
        .catch((error) => ({ problem: error.message }))
        .then((reading) => ({ name: entry.name, ...reading })));
    }
    return cache.get(row);
  }

  async function follow(chosen, { hasTestData }) {
    rows = chosen;
    fill(verdict);
    fill(notes, rows.length > 0 && h("p.hint", "Reading the model’s inputs…"));
    const readings = await Promise.all(chosen.map(read));
    if (chosen !== rows) return;
    const { text, inputs = [], why } = suggest(readings, hasTestData);
    if (!isUsers) input.value = text;
    const ports = inputs.map(({ name, type }) => h("code", `${name}: ${type}`));
    fill(notes,
      ports.length > 0 && h("p.ports", "The model takes", ports),
      !isUsers && why && callout("info", why),
      readings.map(warning));
    check();
  }

  return {
    node: [node, notes],
    follow,
    read: () => ({ tensor_info: input.value.trim() ? input.value : null }),
  };
}
