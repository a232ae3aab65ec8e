// Tensors as the Open Inference Protocol describes them: a name, a datatype and a shape.

export const isFloat = (datatype) => /^(FP|BF)/.test(datatype);

export const elementCount = (shape) => shape.reduce((product, size) => product * size, 1);

/** The protocol marks an open size with -1. */
export const typeText = ({ datatype, shape }) =>
  `${datatype} [${shape.map((size) => (size < 0 ? "?" : size)).join(", ")}]`;

/** A value that most models accept: 1 is a valid index, and a mask that lets through. */
export const plainValue = (datatype) => (datatype === "BOOL" ? true : 1);
