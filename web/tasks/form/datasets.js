// Test and calibration data. A set that is uploaded for one is on offer for both.

import { h } from "../../lib/dom.js";
import { plural } from "../../lib/words.js";
import { openAdd } from "../../repository/add.js";
import { DATASETS } from "../../repository/kinds.js";
import { button } from "../../ui/button.js";
import { field, setOptions } from "../../ui/field.js";
import { icon } from "../../ui/icons.js";
import { callout } from "../../ui/states.js";

const USES = [
  {
    name: "test_data",
    label: "Test data",
    none: "Generated",
    hint: "Real inputs, on which the answers are compared.",
  },
  {
    name: "calib_data",
    label: "Calibration data",
    none: "None",
    hint: "For INT8: static scales with it, dynamic without.",
  },
];

const option = ({ id, name, version, files }) =>
  [id, `${name} · ${version} (${plural(files.length, "sample")})`];

export function datasetFields(datasets, settings, onchange) {
  const menus = new Map(USES.map((use) => [use, h("select", { onchange })]));

  function offer(use, wanted) {
    setOptions(menus.get(use), [["", use.none], ...datasets.map(option)], wanted);
  }

  function upload(use) {
    return openAdd(DATASETS, {
      added(entry) {
        datasets = [entry, ...datasets];
        for (const each of USES) offer(each, each === use ? entry.id : undefined);
        onchange();
      },
    });
  }

  const fields = USES.map((use) => {
    offer(use, settings[use.name]);
    const add = button([icon("upload"), "Upload"], () => upload(use),
      { "aria-label": `Upload ${use.label.toLowerCase()}` });
    const isGone = settings[use.name] && !menus.get(use).value;
    const hint = isGone ? callout("warning", "The set that this had was deleted.") : use.hint;
    return field({ ...use, hint, control: h("div.joined", menus.get(use), add) });
  });
  return {
    node: h("div.pair", fields),
    read: () => Object.fromEntries(USES.map((use) => [use.name, menus.get(use).value || null])),
  };
}
