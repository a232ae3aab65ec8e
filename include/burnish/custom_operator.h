// Teaching Burnish an operator of your own. examples/custom_operator.cpp is a whole program.
//
// An offline model stores the operator's name and attributes but no code, so each program that
// loads the model registers the operator first.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "burnish/export.h"
#include "burnish/model.h"
#include "burnish/tensor.h"

namespace burnish {

struct Node;

// The node that a shape rule or a kernel is called for. It lasts only as long as the call.
class BURNISH_API CustomNode {
 public:
  explicit CustomNode(const Node& node) : node_(node) {}

  size_t output_count() const;

  // Attributes. Each getter throws Error if there is none of that name and kind.
  bool has(std::string_view name) const;
  int64_t get_int(std::string_view name) const;
  float get_float(std::string_view name) const;
  const std::string& get_string(std::string_view name) const;
  const std::vector<int64_t>& get_ints(std::string_view name) const;
  const std::vector<float>& get_floats(std::string_view name) const;
  const Tensor& get_tensor(std::string_view name) const;

  // For kernels: calls task(index) for each index below `count`, on the model's threads. The first
  // exception is thrown again once all have ended.
  static void parallel_for(int64_t count, const std::function<void(int64_t)>& task);

 private:
  const Node& node_;
};

// Both functions may be called from several threads at once, and throw to refuse what they get.
struct CustomOperator {
  // The domain and the type that nodes have in the model: "com.example.Scale".
  std::string name;

  // The element types and shapes of the outputs; names are ignored. While a model is optimized,
  // sizes and even ranks may be open: copy an input's Dimension to say that a size is the same, and
  // give Dimension() for one that cannot be told yet. Before each new shape is run, the rule is
  // called with no size open, and must then leave none open.
  std::function<std::vector<TensorInfo>(const CustomNode&, std::span<const TensorInfo> inputs)>
      infer;

  // Writes every element of the outputs, which have the shapes that the rule gave. The same inputs
  // must give the same outputs, since nodes may be merged or computed ahead of time.
  std::function<void(const CustomNode&, std::span<const Tensor> inputs, std::span<Tensor> outputs)>
      run;
};

// For the rest of the process. Throws Error if the name is taken or a function is missing.
BURNISH_API void register_operator(CustomOperator custom);

}  // namespace burnish
