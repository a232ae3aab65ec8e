import { api } from "../lib/api.js";
import { path } from "../lib/router.js";

/** As the report gives them: "image float32[1,3,224,224], ...". The task may be gone. */
async function timedInputs(service) {
  const task = await api.get(path`tasks/${service.task}`).catch(() => null);
  return task?.report?.overall.shapes[0]?.inputs ?? "";
}

function shapeIn(inputs, name) {
  const sizes = `, ${inputs}`.split(`, ${name} `)[1]?.match(/^\w+\[([\d,]+)\]/)?.[1];
  return sizes?.split(",").map(Number);
}

/** The protocol's metadata of a service's model, with an `example` shape for each input. */
export async function describe(service) {
  const model = await api.get(path`/v2/models/${service.name}`);
  // A batch can be 1. A height or a length seldom can, so those come from the task's timing.
  const needsSizes = model.inputs.some(({ shape }) => shape.includes(-1, 1));
  const timed = needsSizes ? await timedInputs(service) : "";
  const inputs = model.inputs.map((input) => ({
    ...input,
    example: shapeIn(timed, input.name) ?? input.shape.map((size) => (size < 0 ? 1 : size)),
  }));
  return { ...model, inputs };
}
