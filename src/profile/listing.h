// A model as a list of operations on values of known shapes, in terms that a graph and an eager run
// of PyTorch share. The rules about how a model was written read this, and so serve both.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "burnish/profile.h"
#include "optimize/exported/requests.h"
#include "optimize/progress.h"
#include "profile/source_code.h"

namespace burnish {

enum class Role : uint8_t {
  kOther,
  kView,       // Gives its first input another shape, or a part of it, and moves nothing.
  kTranspose,  // The same, with the axes in another order.
  kRearrange,  // Copies such a view into that order.
  kConvert,    // To another type or device.
  kConcat,
  kRepeat,     // Writes out a broadcast.
  kPointwise,  // A function of its first input alone, element by element.
  kSelect,     // Its first input is the mask.
};

struct Listing {
  struct Value {
    std::string dtype;
    std::optional<Shape> shape;  // Absent if it depends on the data.
    bool is_kept = false;        // Whether it is a result, or is read from outside.
    int producer = -1;
    std::vector<int> readers;

    // 0 if it is not known.
    int64_t size() const { return shape ? element_count(*shape) : 0; }
  };

  struct Operation {
    Role role = Role::kOther;
    std::vector<int> inputs;
    std::vector<int> outputs;
    std::vector<NodeOrigin> origins;  // Never empty.
    std::string order;                // Equal for Transposes that give equal results.
    // Measuring may take a while, so only a rule that has found something asks.
    std::function<double()> ms;

    bool is_free() const { return role == Role::kView || role == Role::kTranspose; }
  };

  std::vector<Value> values;
  std::vector<Operation> operations;

  // Null for an input or a weight.
  const Operation* producer(int value) const;
  // What `value` is a view of, not counting Transposes.
  int behind_views(int value) const;
  // Such as "float32[8,3]".
  std::string describe(int value) const;
};

Listing list_eager_run(const Observation& run, SourceCode& code);

// Sizes follow from `sample`. Each node is timed alone, when a rule asks.
Listing list_graph(const Graph& graph, const Tensors& sample, int threads, SourceCode& code,
                   Progress& progress);

}  // namespace burnish
