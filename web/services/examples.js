// Programs that call a service and run as they are.

import { elementCount, plainValue } from "./tensors.js";

// A model chooses its inputs' names, and these programs get pasted into a shell.
const literal = JSON.stringify;
const shellWord = (text) => `'${text.replaceAll("'", "'\\''")}'`;

const list = (items) => `[${items.join(", ")}]`;

const numpyType = (datatype) =>
  ({ BOOL: "bool_", BF16: "float32" })[datatype] ?? datatype.toLowerCase().replace("fp", "float");

export function pythonExample(url, { name, inputs, outputs }) {
  const server = url.host + url.pathname.split("/v2/")[0];
  const tensors = inputs.map(({ name: input, example, datatype }) => {
    const array = `np.ones(${list(example)}, np.${numpyType(datatype)})`;
    return `    tensor(${literal(input)}, "${datatype}", ${array}),`;
  });
  return `import os
import numpy as np
import tritonclient.http as triton

def tensor(name, datatype, array):
    made = triton.InferInput(name, array.shape, datatype)
    made.set_data_from_numpy(array)
    return made

inputs = [
${tensors.join("\n")}
]
client = triton.InferenceServerClient("${server}"${url.protocol === "https:" ? ", ssl=True" : ""})
token = os.environ["BURNISH_TOKEN"]
headers = {"Authorization": f"Bearer {token}"}
result = client.infer(${literal(name)}, inputs, headers=headers)
${outputs.map((output) => `print(result.as_numpy(${literal(output.name)}))`).join("\n")}`;
}

/** An image is too long to spell out, so jq writes the body. */
export function curlExample(url, { inputs }) {
  const tensors = inputs.map(({ name, datatype, example: shape }) =>
    `  {name: ${literal(name)}, datatype: "${datatype}", shape: ${list(shape)},
   data: [range(${elementCount(shape)}) | ${plainValue(datatype)}]}`);
  return `jq -nc ${shellWord(`{inputs: [\n${tensors.join(",\n")}\n]}`)} |
curl -sS ${shellWord(url.href)} \\
  -H "Authorization: Bearer $BURNISH_TOKEN" \\
  -H "Content-Type: application/json" -d @-`;
}
