// Rewrites of a network that bring back what TensorFlow's Python API was asked for. Whatever does
// not fit a pattern stays, and is reported only if the model needs it.
#pragma once

#include "formats/tensorflow/network.h"

namespace burnish::tensorflow {

// Makes a While of each frame. Its bodies are the condition and the step, as in TF2.
//
//   x -> Enter -> Merge -> Switch:1 -> step -> NextIteration -> (Merge)
//                          Switch:0 -> Exit
void recover_loops(Network& network);

// Makes an If of the Merges that join the two sides of a predicate's Switches. Loops go first.
void recover_branches(Network& network);

// The operator that is left of a dilated convolution's SpaceToBatchND(x, block, paddings) and
// BatchToSpaceND(y, block, crops). It takes (x, paddings, crops), and pads by their difference.
constexpr std::string_view kNetPad = "SpaceToBatchND+BatchToSpaceND";
// The same for a 1-D signal that has become the one row of an image.
constexpr std::string_view kNetPadOfRow = "SpaceToBatchND+ExpandDims+BatchToSpaceND";

// Dilates the convolutions between those two, which then go.
void recover_dilations(Network& network);

// The graph has no complex numbers, so RFFT is taken together with the real part that is read of
// it.
constexpr std::string_view kSpectrumAbs = "RFFT+ComplexAbs";
constexpr std::string_view kSpectrumReal = "RFFT+Real";
constexpr std::string_view kSpectrumImag = "RFFT+Imag";

void recover_spectra(Network& network);

}  // namespace burnish::tensorflow
