// The importer's tables of operators, one for each file of close relatives.
#pragma once

#include <span>
#include <string_view>

#include "formats/onnx/operators.h"

namespace burnish::onnx {

// The attributes of every reduction.
constexpr std::string_view kReduce = "axes keepdims noop_with_empty_axes";

std::span<const Operator> attention_operators();
std::span<const Operator> broadcasting_operators();
std::span<const Operator> control_operators();
std::span<const Operator> core_operators();
std::span<const Operator> decoder_operators();
std::span<const Operator> einsum_operators();
std::span<const Operator> elementwise_operators();
std::span<const Operator> indexing_operators();
std::span<const Operator> low_bit_operators();
std::span<const Operator> microsoft_operators();
std::span<const Operator> microsoft_quantized_operators();
std::span<const Operator> quantized_operators();
std::span<const Operator> random_operators();
std::span<const Operator> recurrent_operators();
std::span<const Operator> reduction_operators();
std::span<const Operator> signal_operators();
std::span<const Operator> vision_operators();

constexpr std::span<const Operator> (*kFamilies[])() = {
    attention_operators,
    broadcasting_operators,
    control_operators,
    core_operators,
    decoder_operators,
    einsum_operators,
    elementwise_operators,
    indexing_operators,
    low_bit_operators,
    microsoft_operators,
    microsoft_quantized_operators,
    quantized_operators,
    random_operators,
    recurrent_operators,
    reduction_operators,
    signal_operators,
    vision_operators,
};

}  // namespace burnish::onnx
