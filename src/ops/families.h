// The tables of operators, one for each file of close relatives. A new file is listed here and in
// op.cpp.
#pragma once

#include <span>

#include "ops/op.h"

namespace burnish {

std::span<const Op> arithmetic_ops();
std::span<const Op> bit_ops();
std::span<const Op> channel_norm_ops();
std::span<const Op> control_ops();
std::span<const Op> conv_ops();
std::span<const Op> fourier_ops();
std::span<const Op> gather_ops();
std::span<const Op> generator_ops();
std::span<const Op> linear_attention_ops();
std::span<const Op> logic_ops();
std::span<const Op> matmul_ops();
std::span<const Op> movement_ops();
std::span<const Op> normalization_ops();
std::span<const Op> pad_ops();
std::span<const Op> pool_ops();
std::span<const Op> quantize_ops();
std::span<const Op> random_ops();
std::span<const Op> recurrent_ops();
std::span<const Op> reduce_ops();
std::span<const Op> resize_ops();
std::span<const Op> sampling_ops();
std::span<const Op> selection_ops();
std::span<const Op> sequence_ops();
std::span<const Op> suppression_ops();
std::span<const Op> unary_ops();
std::span<const Op> view_ops();

}  // namespace burnish
