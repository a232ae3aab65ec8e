// How numbers, times and the API's names read on the page.

export const NONE = "–";

const LABELS = new Map(Object.entries({
  fp16: "FP16",
  int8: "INT8",
  onnx: "ONNX",
  tensorflow: "TensorFlow",
  saved_model: "SavedModel",
  pytorch: "PyTorch",
  mmdetection: "MMDetection",
  npz: "NPZ",
  npy: "NPY",
}));

const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** The server's messages are in lower case. Some open with a name, which must stay as it is. */
export const sentence = (message) =>
  /^(an?|the|this|there|it|no|only|line|cannot) /.test(message) ? capitalized(message) : message;

/** The name of a level, format, source or status. */
export const label = (name = "") => LABELS.get(name) ?? capitalized(name);

export const count = (number) => number.toLocaleString("en");
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const ratio = (value) => (value ? `${value.toFixed(2)}×` : NONE);

const threeDigits = (value) => (value >= 100 ? count(Math.round(value)) : value.toPrecision(3));
export const milliseconds = (value) => (Number.isFinite(value) ? `${threeDigits(value)} ms` : NONE);

export function size(bytes) {
  if (bytes < 1000) return `${bytes} B`;
  const power = Math.min(Math.floor(Math.log10(bytes) / 3), 4);
  return `${threeDigits(bytes / 1000 ** power)} ${" kMGT"[power]}B`;
}

export function duration(from, to) {
  const seconds = Math.max(0, Math.round((new Date(to) - new Date(from)) / 1000));
  const minutes = Math.floor(seconds / 60);
  if (minutes < 1) return `${seconds} s`;
  if (minutes < 60) return `${minutes} min ${seconds % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export const fullTime = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });

export function ago(time) {
  const minutes = Math.floor((Date.now() - new Date(time)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h ago`;
  return new Date(time).toLocaleDateString(undefined, { dateStyle: "medium" });
}

/** Whether any of `texts` holds what was typed into a search box. */
export const mentions = (search, ...texts) =>
  texts.some((text) => text.toLowerCase().includes(search.trim().toLowerCase()));
