// The fast implementations of operators. A tactic is bound in three stages, each rarer than the
// next:
//
//   Tactic  --prepare-->  Kernel  --plan-->  Step  --run-->
//           once per node,        once per set of       allocates nothing
//           packs weights         shapes, cheap
//
// Each stage has knobs, with defaults chosen by formula and other values for the tuner to race.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/cpu.h"
#include "ir/graph.h"

namespace burnish {

// A tunable setting. Every combination of values must give the right answer.
struct Knob {
  std::string_view name;
  std::vector<int> values;
  int preferred = 0;  // One of `values`.
};

// The value of a knob for a block size that means no blocking.
constexpr int kWhole = 1 << 30;

using Params = std::map<std::string, int, std::less<>>;

// A value for each knob: the allowed one nearest to what `wanted` holds, or else the default. This
// makes params from another shape, or from a damaged file, safe to use.
Params settle(const std::vector<Knob>& knobs, const Params& wanted = {});

// A node of a lowered graph, with types inferred. Its sizes, and even ranks, may be unknown.
struct Site {
  const Graph& graph;
  const Node& node;
  Isa isa;

  const Attributes& attributes() const { return node.attributes; }
  const Type& input(size_t index) const { return graph[node.inputs[index]].type; }
  const Type& output(size_t index) const { return graph[node.outputs[index]].type; }
  const Tensor* constant(size_t index) const { return graph.constant(node.input(index)); }
};

struct Operand {
  DType dtype = DType::kFloat32;
  Shape shape;
  // The elements, if they are known while planning, as an operator's shape inputs always are.
  // Valid only during plan().
  const Tensor* known = nullptr;

  size_t byte_size() const { return element_count(shape) * size_of(dtype); }
};

// A node's actual shapes, which have passed its shape rule. No input or output is empty. There is
// an operand for each of the node's inputs, a blank one where it is left out.
struct Workload {
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  int threads = 1;
};

// Inputs and outputs never overlap, and are aligned only to their element size. Nothing beyond
// their ends may be touched. Left-out inputs are null.
struct Buffers {
  std::span<const void* const> inputs;
  std::span<void* const> outputs;
  std::byte* scratch = nullptr;  // Aligned to a cache line, with undefined contents.

  template <class T = float>
  const T* input(size_t index) const {
    return index < inputs.size() ? static_cast<const T*>(inputs[index]) : nullptr;
  }
  template <class T = float>
  T* output(size_t index = 0) const {
    return static_cast<T*>(outputs[index]);
  }
};

struct Step {
  // Many callers may run one step at once. It may throw on bad data, such as an index out of range.
  // Left empty, it hands these shapes to the reference evaluation.
  std::function<void(const Buffers&)> run;
  size_t scratch_bytes = 0;
};

// Outlives its steps, and may itself refer to the site's graph.
class Kernel {
 public:
  virtual ~Kernel() = default;

  virtual std::vector<Knob> knobs(const Workload& /*workload*/) const { return {}; }
  // `params` is settled against knobs(workload).
  virtual Step plan(const Workload& workload, const Params& params) const = 0;
  // A rough cost of that plan, good only for comparing params: the tuner tries cheap ones first.
  // Zero if the kernel has no model.
  virtual double estimate(const Workload& /*workload*/, const Params& /*params*/) const {
    return 0;
  }
};

enum class Fit : uint8_t {
  kNo,
  kPossible,  // Correct here, but used only if timing shows it to be faster.
  kGood,
};

struct Tactic {
  std::string_view name;
  // Stored params are ignored once this changes.
  int version = 1;
  // Whether it rounds markedly worse than the plain formula does.
  bool approximate = false;
  Fit (*fit)(const Site&) = nullptr;
  // The knobs that decide how weights are packed, and so hold for every shape. Optional.
  std::vector<Knob> (*packings)(const Site&) = nullptr;
  std::unique_ptr<Kernel> (*prepare)(const Site&, const Params& packing) = nullptr;
  // The one of those knobs that picks a variant of the algorithm, if any. Subgraph tuning chooses
  // it along with the tactic.
  std::string_view variant_knob;
};

// The one list behind dispatch, tuning, tests and benchmarks. The first good fit is the default.
std::span<const Tactic* const> all_tactics();

}  // namespace burnish
