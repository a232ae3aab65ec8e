"""What only TensorFlow itself writes for the tests: most operators, functions and SavedModels."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from caffe_files import varint, wire
from tensorflow_files import Text, const, graph, node, placeholder

PAGE = Path(__file__).resolve().parents[2] / "docs" / "tensorflow.md"
FLOAT = Text("type: DT_FLOAT")

OPERANDS = {
    "image": placeholder("image", -1, 4, 4, 2),
    "volume": placeholder("volume", 1, 2, 2, 2, 2),
    "rows": placeholder("rows", 2, 4),
    "steps": placeholder("steps", 3, 2, 2),
    "sound": placeholder("sound", 64, 1),
    "filter": const("filter", np.ones((1, 2, 2, 2))),
    "cube": const("cube", np.ones((1, 1, 1, 2, 2))),
    "square": const("square", np.ones((2, 2))),
    "gates": const("gates", np.ones((4, 8))),
    "bias": const("bias", np.ones(8)),
    "vector": const("vector", [0.5, 2.0]),
    "half": const("half", 0.5),
    "zero": const("zero", 0),
    "one": const("one", 1),
    "pair": const("pair", [1, 0]),
    "twos": const("twos", [2, 2]),
    "shape": const("shape", [1, 4, 4, 2]),
    "pads": const("pads", [[0, 0], [1, 1]]),
    "margins": const("margins", [[0, 0], [1, 1], [1, 0], [0, 0]]),
}
# Few of these suit any one operator. The fuzzer keeps those that get furthest.
INPUTS = [
    "image",
    "image filter",
    "image twos",
    "image twos pads",
    "image margins",
    "image margins filter",
    "image vector vector vector vector",
    "image rows pair twos",
    "shape filter image",
    "volume cube",
    "rows pair",
    "rows pair one",
    "rows one",
    "rows zero one",
    "rows pair twos twos",
    "rows half half",
    "rows vector one half half",
    "square square",
    "square pads vector",
    "steps one",
    "sound",
    "one rows",
    "pair rows",
    "twos one",
    "twos one half half",
    "zero one one",
    "half half one",
    "square square square gates vector vector vector bias",
    "one steps square square gates vector vector vector bias",
]
SETTINGS = [
    (
        r"Conv2D|Conv2d|Pool(V2|Grad|With.*)?$|Patches",
        {"padding": "SAME", "strides": [1, 2, 1, 1], "dilations": [1] * 4, "mode": "REFLECT"},
    ),
    (r"Pool(V2|Grad|With.*)?$", {"ksize": [1, 2, 2, 1], "data_format": "NHWC"}),
    ("Patches", {"ksizes": [1, 2, 2, 1], "rates": [1] * 4}),
    ("3D", {"padding": "VALID", "strides": [1] * 5, "ksize": [1, 2, 2, 2, 1]}),
    ("Depth(ToSpace)?$|Batch$|ToSpace$", {"block_size": 2}),
    ("Quant", {"num_bits": 8, "min": -1.0, "max": 1.0, "range_given": True, "axis": -1}),
    ("Audio|Mfcc", {"window_size": 16, "stride": 4, "filterbank_channel_count": 4}),
    ("Mfcc", {"dct_coefficient_count": 2, "upper_frequency_limit": 0.4}),
    ("Split|Unpack|Partition", {"num_split": 2, "num": 2, "num_partitions": 2}),
    ("Pack|Unpack|OneHot|Gather", {"axis": 0, "batch_dims": 0}),
    ("StridedSlice", {"begin_mask": 1, "shrink_axis_mask": 0, "new_axis_mask": 0}),
    ("Einsum", {"equation": "ab,bc->ac"}),
    ("MirrorPad", {"mode": "SYMMETRIC"}),
    ("TopK|LRN|Sequence", {"k": 1, "depth_radius": 1, "seq_dim": 1}),
    ("BatchNorm", {"is_training": False, "epsilon": 0.01}),
    ("Cast", {"DstT": Text("type: DT_INT32")}),
]


def single_operators() -> Iterator[bytes]:
    for op in sorted(set(re.findall(r"`([A-Z][A-Za-z0-9]+)`", PAGE.read_text()))):
        settings = {}
        for pattern, more in SETTINGS:
            settings |= more if re.search(pattern, op) else {}
        for inputs in map(str.split, INPUTS):
            operands = [OPERANDS[name] for name in dict.fromkeys(inputs)]
            yield graph(*operands, node("y", op, *inputs, **settings))


def function(name: str, arguments: list[str], results: list[str], *nodes: str) -> str:
    ports = [f'input_arg {{ name: "{argument}" }}' for argument in arguments]
    ports += [f'output_arg {{ name: "r{k}" }}' for k in range(len(results))]
    body = [text.replace("node", "node_def", 1) for text in nodes]
    body += [f'ret {{ key: "r{k}" value: "{source}" }}' for k, source in enumerate(results)]
    signature = f'signature {{ name: "{name}" {" ".join(ports)} }}'
    return f"library {{ function {{ {signature} {' '.join(body)} }} }}\n"


def callee(name: str) -> Text:
    return Text(f'func {{ name: "{name}" }}')


def with_functions() -> Iterator[bytes]:
    start = [OPERANDS[name] for name in ("steps", "square", "zero", "one", "twos")]
    state = ["i", "h", "xs", "ys"]
    for write in (
        node("put", "TensorListSetItem", "ys", "i", "new:y:0"),
        node("put", "TensorListPushBack", "ys", "new:y:0"),
    ):
        yield graph(
            *start,
            const("count", 3),
            node("xs", "TensorListFromTensor", "steps", "twos", element_dtype=FLOAT),
            node("ys", "TensorListReserve", "twos", "count", element_dtype=FLOAT),
            node(
                "loop", "While", "zero", "square", "xs", "ys", cond=callee("go"), body=callee("do")
            ),
            node("y", "TensorListStack", "loop:3", "twos", element_dtype=FLOAT),
            function("go", state, ["c:z:0"], const("n", 3), node("c", "Less", "i", "n:output:0")),
            function(
                "do",
                state,
                ["next:z:0", "new:y:0", "xs", "put:output_handle:0"],
                const("one", 1),
                const("shape", [2, 2]),
                const("w", np.ones((2, 2))),
                node("next", "AddV2", "i", "one:output:0"),
                node("x", "TensorListGetItem", "xs", "i", "shape:output:0", element_dtype=FLOAT),
                node("a", "MatMul", "x:item:0", "w:output:0"),
                node("b", "MatMul", "h", "w:output:0"),
                node("sum", "AddV2", "a:product:0", "b:product:0"),
                node("new", "Tanh", "sum:z:0"),
                write,
            ),
        )
    branches = [
        function("yes", ["a"], ["b:y:0"], node("b", "Neg", "a")),
        function("no", ["a"], ["a"]),
        placeholder("k", dtype="DT_INT32"),
        OPERANDS["rows"],
    ]
    both = Text('list { func { name: "yes" } func { name: "no" } }')
    yield graph(*branches, node("y", "Case", "k", "rows", branches=both))
    yield graph(*branches, node("y", "PartitionedCall", "rows", f=callee("yes")))
    yield graph(
        *branches, node("y", "If", "k", "rows", then_branch=callee("yes"), else_branch=callee("no"))
    )


def saved_models() -> Iterator[bytes]:
    keys = Text('tensor { dtype: DT_STRING string_val: "w" tensor_shape { dim { size: 1 } } }')
    shape = Text("shape { dim { size: 4 } dim { size: 2 } }")
    nodes = graph(
        OPERANDS["rows"],
        node("w", "VarHandleOp", dtype=FLOAT, shape=shape, shared_name="w"),
        node("read", "ReadVariableOp", "w", dtype=FLOAT),
        node("y", "MatMul", "rows", "read"),
        node("file", "Placeholder", dtype=Text("type: DT_STRING")),
        node("restore", "StatefulPartitionedCall", "file", "w", f=callee("load")),
        function(
            "load",
            ["path", "handle"],
            ["path"],
            node("keys", "Const", value=keys),
            node("values", "RestoreV2", "path", "keys:output:0", "keys:output:0"),
            node("set", "AssignVariableOp", "handle", "values:tensors:0"),
            'control_ret { key: "set" value: "set" }',
        ),
    ).decode()
    model = f"""meta_graphs {{
      meta_info_def {{ tags: "serve" tensorflow_version: "2.0" }}
      graph_def {{ {nodes} }}
      saver_def {{ restore_op_name: "restore:0" }}
      signature_def {{ key: "serving_default" value {{
        inputs {{ key: "x" value {{ name: "rows:0" dtype: DT_FLOAT tensor_shape {{
          dim {{ size: -1 }} dim {{ size: 4 }} }} }} }}
        outputs {{ key: "y" value {{ name: "y:0" }} }} }} }} }}"""
    files = wire(1, model) + wire(2, np.ones(8, "f4").tobytes())
    sizes = wire(2, wire(1, 4)) + wire(2, wire(1, 2))
    entries = {"": wire(1, 1), "w": wire(1, 1) + wire(2, sizes) + wire(4, 0) + wire(5, 32)}
    yield files + b"".join(wire(6, wire(1, k) + wire(2, v)) for k, v in entries.items())
    block = b"".join(bytes([0, len(k), len(v)]) + k.encode() + v for k, v in entries.items())
    yield files + wire(7, block + bytes(5))
    # In Snappy's form: the entries and a zero as they are, then three copies of that zero.
    packed = (
        varint(len(block) + 4) + bytes([len(block) << 2]) + block + bytes([0, 2 << 2 | 2, 1, 0])
    )
    yield files + wire(7, packed + b"\x01")
    yield files + wire(8, bytes(40) + bytes.fromhex("57fb808b247547db"))


def parcels() -> Iterator[bytes]:
    for model in (*single_operators(), *with_functions()):
        yield wire(1, model)
    yield from saved_models()
