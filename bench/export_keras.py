"""Writes one of the benchmark's Keras models as a SavedModel, with its input beside it.

This script runs in the environment that has TensorFlow:

    python bench/export_keras.py FOLDER NAME
"""

import os
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

IMAGE = (224, 224, 3)
SEQUENCE = (128, 128)
LSTM_UNITS = 256


def noise(*shape: int) -> NDArray[np.float32]:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def classifier(architecture: Callable[..., Any]) -> Any:
    """With the statistics of real activations, every layer shows in the result."""
    model = architecture(weights=None, input_shape=IMAGE, classifier_activation=None)
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
            layer.gamma.assign(layer.gamma / 2)
            layer.beta.assign(0.5 + noise(*layer.beta.shape) / 10)
    model(noise(4, *IMAGE), training=True)
    return model


def bidirectional_lstm() -> Any:
    def layer(**options: bool) -> Any:
        return keras.layers.Bidirectional(keras.layers.LSTM(LSTM_UNITS, **options))

    return keras.Sequential(
        [keras.Input(SEQUENCE), layer(return_sequences=True), layer(), keras.layers.Dense(10)]
    )


RECIPES: dict[str, Callable[[], Any]] = {
    "keras_resnet50": partial(classifier, keras.applications.ResNet50),
    "keras_mobilenet_v2": partial(classifier, keras.applications.MobileNetV2),
    "keras_bilstm": bidirectional_lstm,
}


def main(folder: Path, name: str) -> None:
    keras.utils.set_random_seed(0)
    model = RECIPES[name]()
    sample = noise(1, *model.input_shape[1:])
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / f"{name}.npz", x=sample)
    # The model appears last and whole, so that an interrupted export is done again.
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        path = Path(scratch, name)
        model.export(
            str(path), input_signature=[tf.TensorSpec(sample.shape, name="x")], verbose=False
        )
        path.rename(folder / name)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
