// If and Loop. They differ from ONNX's in that a body sees nothing of the graph around it: what it
// would capture is an input of the node, and input i of a body stands for input i of the node.
//
//   results... = If(condition, captured...)
//       Both bodies give (results...). The first runs if the condition holds.
//   finals..., stacks... = Loop(count, go, initials..., captured...) {carried}
//       The body takes (iteration, true, carried values..., captured...), the first two as scalars,
//       and gives (go, carried values..., items...). Each stack has the items of all iterations
//       along a new first axis. Importers spell Scan with Loop.
//
// A branch that could only fail is empty, and the attribute then_error or else_error says why.
#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace burnish {

constexpr std::string_view kBranchErrors[] = {"then_error", "else_error"};
// The position of the first carried value among a Loop's inputs, and among its body's outputs.
constexpr size_t kFirstCarriedInput = 2;
constexpr size_t kFirstCarriedOutput = 1;

// The position of the first input that reaches the bodies just as it is given.
size_t first_captured(const Node& node);

// Its results need to last only until it is called again.
using BodyRunner =
    std::function<std::span<const Tensor>(size_t body, std::span<const Tensor> inputs)>;

// The outputs of an If or a Loop that has passed its shape rule.
std::vector<Tensor> run_control(const Node& node, std::span<const Tensor* const> inputs,
                                const BodyRunner& run_body);

}  // namespace burnish
