// The importer's tables of operators, one for each file of close relatives.
#pragma once

#include <span>

#include "formats/onnx/operators.h"

namespace burnish::onnx {

std::span<const Operator> core_operators();

constexpr std::span<const Operator> (*kFamilies[])() = {
    core_operators,
};

}  // namespace burnish::onnx
