"""TensorFlow as a rival, on SavedModels. It has an environment of its own, with other versions of
NumPy and protobuf, so it is imported only in its own process."""

import os
from functools import partial

from bench.engines import Engine, Run
from bench.environments import packages_of
from bench.models import Case

TENSORFLOW = "TensorFlow"


def load_tensorflow(case: Case, threads: int, onednn: bool, xla: bool) -> Run:
    os.environ |= {"TF_ENABLE_ONEDNN_OPTS": str(int(onednn)), "TF_CPP_MIN_LOG_LEVEL": "3"}
    import tensorflow as tf
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    tf.config.threading.set_intra_op_parallelism_threads(threads)
    # This lets the two directions of a recurrent layer run side by side.
    tf.config.threading.set_inter_op_parallelism_threads(threads)
    saved = tf.saved_model.load(str(case.path))
    # With its variables frozen, batch norms fold into the convolutions and weights stay packed.
    frozen = convert_variables_to_constants_v2(
        saved.signatures["serving_default"], lower_control_flow=not xla
    )
    function = tf.function(frozen, jit_compile=True) if xla else frozen
    inputs = {name: tf.constant(array) for name, array in case.inputs.items()}
    return lambda: [output.numpy() for output in tf.nest.flatten(function(**inputs))]


def tensorflow_variants() -> list[Engine]:
    variants = {"oneDNN": (True, False), "Eigen": (False, False), "XLA": (True, True)}
    return [
        Engine(name, partial(load_tensorflow, onednn=onednn, xla=xla), packages_of("tensorflow"))
        for name, (onednn, xla) in variants.items()
    ]
