"""Models of one node, and their operands."""

import numpy as np
from onnx import helper, numpy_helper

MS = "com.microsoft."


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def ints(values, dtype=np.int64):
    return np.array(values, dtype)


class Weight:
    """An operand that the model holds."""

    def __init__(self, value):
        self.value = np.asarray(value)


FLAGS = ints([[1, 1, 1, 0, 0], [0, 1, 1, 1, 1]], np.int32)


def weights(*shape):
    return Weight(floats(*shape, seed=9) / 4)


def one_node(op, operands, attributes, *, opset=23, open_axes=0):
    """A model and its feeds. The first `open_axes` sizes of each input are left open.

    `None` leaves an operand out, and the attribute `outputs` names the results.
    """
    attributes = dict(attributes)
    outputs = attributes.pop("outputs", ["y"])
    names = ["" if x is None else f"x{i}" for i, x in enumerate(operands)]
    named = {name: x for name, x in zip(names, operands, strict=True) if name}
    feeds = {name: x for name, x in named.items() if not isinstance(x, Weight)}
    domain, _, op_type = op.rpartition(".")
    graph = helper.make_graph(
        [helper.make_node(op_type, names, outputs, domain=domain, **attributes)],
        op_type,
        [
            helper.make_tensor_value_info(
                name,
                helper.np_dtype_to_tensor_dtype(x.dtype),
                [None if axis < open_axes else size for axis, size in enumerate(x.shape)],
            )
            for name, x in feeds.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in outputs if name],
        [numpy_helper.from_array(x.value, name) for name, x in named.items() if name not in feeds],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds


def case_id(value):
    return value if isinstance(value, str) else ""
