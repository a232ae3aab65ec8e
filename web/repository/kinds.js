// Models and datasets are kept alike. This is how they differ.

import { label } from "../lib/words.js";
import { radios } from "../ui/field.js";

export const MODELS = {
  route: "models",
  noun: "model",
  title: "Models",
  about: "The originals from which tasks start.",
  contents: "A model's files, such as ONNX, Caffe, TensorFlow or PyTorch",
  hasSource: true,
};

export const DATASETS = {
  route: "datasets",
  noun: "dataset",
  title: "Datasets",
  about: "Inputs for testing and calibration, which any task can use.",
  contents: "One sample in each .npz, keyed by input name, or .npy",
};

export const SOURCES = ["imported", "trained"].map((source) => [source, label(source)]);

export const sourceFilter = (attributes) => radios("segments", [["", "All"], ...SOURCES],
  { role: "radiogroup", "aria-label": "Model source", value: "", ...attributes });
