"""Writes TensorFlow graphs as text, without TensorFlow."""

import numpy as np

TYPES = {"float32": "DT_FLOAT", "int32": "DT_INT32", "int64": "DT_INT32", "bool": "DT_BOOL"}


class Text(str):
    """An attribute's value, as the file has it."""


def shape_text(shape):
    return " ".join(f"dim {{ size: {size} }}" for size in shape)


def value_text(value):
    if isinstance(value, Text):
        return value
    if isinstance(value, list):
        return f"list {{ i: {value} }}"
    if isinstance(value, str):
        return f's: "{value}"'
    return {bool: "b", int: "i", float: "f"}[type(value)] + f": {value}"


def node(name, op, *inputs, **attributes):
    fields = [f'input: "{source}"' for source in inputs]
    fields += [f'attr {{ key: "{k}" value {{ {value_text(v)} }} }}' for k, v in attributes.items()]
    return f'node {{ name: "{name}" op: "{op}" {" ".join(fields)} }}\n'


def const(name, value, *after):
    array = np.asarray(value)
    field = {"f": "float_val", "i": "int_val", "b": "bool_val"}[array.dtype.kind]
    tensor = f"dtype: {TYPES.get(array.dtype.name, 'DT_FLOAT')} {field}: {array.ravel().tolist()}"
    value = Text(f"tensor {{ {tensor} tensor_shape {{ {shape_text(array.shape)} }} }}")
    return node(name, "Const", *after, value=value)


def placeholder(name, *shape, dtype="DT_FLOAT"):
    shape = Text(f"shape {{ {shape_text(shape)} }}")
    return node(name, "Placeholder", dtype=Text(f"type: {dtype}"), shape=shape)


def graph(*nodes):
    return ("".join(nodes) + "versions { producer: 27 }").encode()
