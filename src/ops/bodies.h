// Types inside the bodies of If and Loop. They must hold whichever way a run goes, and in every
// iteration, since passes and kernels rely on them.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace burnish {

// Stands for a size that differs between alternatives, or between the items of a sequence. Its
// copies need not stand for the same size, so no tensor's type may keep it.
const Dim& varying_size();
// What holds for both. Throws if they differ in element type, or if only one is a sequence.
Type common_type(const Type& a, const Type& b);
// Gives a tensor a new symbol for each varying size. A sequence stays as it is.
Type with_own_sizes(Type type);

// The index of the body that an If takes, if the type of its condition tells.
std::optional<size_t> known_branch(const Type& condition);
// Empties a branch of an If, which then fails with `error` if it is taken.
void give_up_branch(Node& node, size_t branch, std::string error);

// How deep Loops nest in `graph`.
int loop_depth(const Graph& graph);

// Makes a body, with its types inferred, for inputs of the given types.
using BodyBuilder = std::function<Graph(const std::vector<Type>& inputs)>;

// The body of a Loop whose inputs have these types. Carried values are first taken to keep their
// shapes, and the body is built again for as long as it shows that they do not. `inner_loops` is
// the depth to which the body holds further loops.
Graph settle_loop_body(std::vector<Type> inputs, size_t carried, int inner_loops,
                       const BodyBuilder& build);

// Infers the types in a node's bodies from those of its inputs. Errors name the node.
void infer_bodies(const Graph& graph, Node& node);

}  // namespace burnish
