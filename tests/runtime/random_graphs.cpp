#include "random_graphs.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "ir/elements.h"
#include "ops/axes.h"
#include "ops/infer.h"
#include "support/tensors.h"

namespace burnish::testing {
namespace {

class GraphMaker {
 public:
  explicit GraphMaker(uint64_t seed) : random_(seed) {}

  Graph make() {
    const Dim batch = random_.chance(0.6) ? Dim::symbol("batch") : Dim(random_.between(1, 2));
    ValueId x = graph_.add_input("x", {DType::kFloat32, Dims{batch, size(), size(), size()}});
    floats_ = {x};
    for (int step = 0; step < 12; ++step) x = grow(random_.chance(0.1) ? random_.pick(floats_) : x);
    graph_.outputs = {{"y", x}};
    // Any value at all, so also inputs, constants and those that are outputs already.
    for (int64_t extra = random_.between(0, 3); extra > 0; --extra) {
      const auto id = static_cast<ValueId>(random_.between(0, std::ssize(graph_.values) - 1));
      graph_.outputs.push_back({cat("extra{}", extra), random_.chance(0.2) ? x : id});
    }
    return graph_;
  }

 private:
  ValueId grow(ValueId x) {
    using Motif = ValueId (GraphMaker::*)(ValueId);
    const std::vector<Motif> motifs = {
        &GraphMaker::transpose, &GraphMaker::transpose, &GraphMaker::conv,
        &GraphMaker::conv,      &GraphMaker::pool,      &GraphMaker::dense,
        &GraphMaker::gemm,      &GraphMaker::attention, &GraphMaker::broadcast,
        &GraphMaker::concat,    &GraphMaker::split,     &GraphMaker::slice,
        &GraphMaker::pad,       &GraphMaker::reduce,    &GraphMaker::gather,
        &GraphMaker::reshape,   &GraphMaker::normalize, &GraphMaker::crop_by_data};
    const Graph before = graph_;
    try {
      const ValueId y = (this->*random_.pick(motifs))(x);
      if (rank(y) < 1 || rank(y) > 5) return x;
      floats_.push_back(y);
      return y;
    } catch (const Error&) {
      graph_ = before;  // The motif does not fit this shape.
      return x;
    }
  }

  int64_t size() { return random_.between(1, 6); }
  int64_t flag() { return random_.between(0, 1); }
  int rank(ValueId x) const { return graph_[x].type.rank(); }
  int64_t axis(ValueId x) { return random_.between(-rank(x), rank(x) - 1); }

  int64_t extent(ValueId x, int64_t axis) const {
    const Dim& dim = (*graph_[x].type.shape)[normalize_axis(axis, rank(x))];
    if (!dim.is_constant() || dim == 0) fail("the axis may be empty");
    return dim.value();
  }

  ValueId add(std::string op, std::vector<ValueId> inputs, Attributes attributes = {}) {
    return append_node(graph_, std::move(op), std::move(inputs), std::move(attributes));
  }
  ValueId either_way(const std::string& op, ValueId a, ValueId b) {
    return flag() ? add(op, {a, b}) : add(op, {b, a});
  }
  ValueId ints(const Ints& values) { return graph_.add_constant("i", ints_tensor(values)); }
  ValueId index(int64_t value) {
    return graph_.add_constant("i", scalar_tensor(DType::kInt64, value));
  }
  ValueId weights(Shape shape, float low = -0.5) {
    return graph_.add_constant("w", random_.floats(std::move(shape), low, 0.5));
  }
  // Kernels pack constant weights, and must also cope with those that arrive at run time.
  ValueId operand(const Shape& shape) {
    if (random_.chance(0.8)) return weights(shape);
    return graph_.add_input(cat("in{}", graph_.values.size()), {DType::kFloat32, to_dims(shape)});
  }

  // An earlier value of the same type, which is likely to be stored in another order.
  ValueId twin(ValueId x) {
    std::vector<ValueId> twins;
    for (const ValueId id : floats_) {
      if (graph_[id].type == graph_[x].type) twins.push_back(id);
    }
    return twins.empty() ? x : random_.pick(twins);
  }

  ValueId transpose(ValueId x) {
    Ints perm = all_axes(rank(x));
    for (int64_t& entry : perm) std::swap(entry, perm[random_.between(0, rank(x) - 1)]);
    return add("Transpose", {x}, random_.chance(0.1) ? Attributes() : Attributes{{"perm", perm}});
  }

  ValueId broadcast(ValueId x) {
    Shape shape;
    for (int64_t at = random_.between(0, rank(x)); at < rank(x); ++at) {
      const Dim& dim = (*graph_[x].type.shape)[at];
      shape.push_back(dim.is_constant() && random_.chance(0.6) ? dim.value() : 1);
    }
    const auto op = random_.pick<std::string>({"Add", "Add", "Mul", "Sub", "Max"});
    if (random_.chance(0.3)) return either_way(op, x, twin(x));
    if (random_.chance(0.1)) shape.insert(shape.begin(), rank(x) + 1 - shape.size(), 1);
    if (shape.size() < 2 || flag()) return either_way(op, x, operand(shape));
    std::ranges::reverse(shape);
    return either_way(op, x, add("Transpose", {operand(shape)}));
  }

  // What may be fused into a product, in any order, and with readers that forbid it.
  ValueId epilogue(ValueId product) {
    ValueId y = product;
    for (int64_t steps = random_.between(0, 3); steps > 0; --steps) {
      y = flag()
              ? broadcast(y)
              : add(random_.pick<std::string>({"Relu", "Tanh", "Silu", "Gelu", "HardSwish"}), {y});
    }
    return random_.chance(0.2) ? either_way("Add", y, product) : y;
  }

  ValueId conv(ValueId x) {
    if (rank(x) < 3) return x;
    const int64_t channels = extent(x, 1);
    const int64_t group = random_.chance(0.3) ? channels : 1;
    const int64_t kernel = flag() ? 3 : 1;
    Shape shape(rank(x), kernel);
    shape[0] = group > 1 || flag() ? channels : size();
    shape[1] = channels / group;
    std::vector<ValueId> inputs = {x, operand(shape)};
    if (flag()) inputs.push_back(operand({shape[0]}));
    return epilogue(add("Conv", inputs,
                        {{"group", group},
                         {"pads", Ints(size_t{2} * (rank(x) - 2), kernel / 2)},
                         {"strides", Ints(rank(x) - 2, random_.chance(0.2) ? 2 : 1)}}));
  }

  ValueId pool(ValueId x) {
    if (rank(x) < 3) return x;
    for (int at = 2; at < rank(x); ++at) extent(x, at);  // Never empty.
    if (flag()) return add(flag() ? "GlobalAveragePool" : "GlobalMaxPool", {x});
    return add(
        flag() ? "AveragePool" : "MaxPool", {x},
        {{"kernel_shape", Ints(rank(x) - 2, 3)}, {"pads", Ints(size_t{2} * (rank(x) - 2), 1)}});
  }

  ValueId dense(ValueId x) {
    const int64_t depth = extent(x, -1);
    const int64_t width = flag() ? depth : size();
    const ValueId w =
        flag() ? operand({depth, width}) : add("Transpose", {operand({width, depth})});
    return epilogue(add("MatMul", {x, w}));
  }

  ValueId gemm(ValueId x) {
    const int64_t trans_a = flag();
    const int64_t trans_b = flag();
    const ValueId a = rank(x) == 2 ? x : add("Flatten", {x});
    const int64_t depth = extent(a, trans_a ? 0 : 1);
    const int64_t width = size();
    std::vector<ValueId> inputs = {a, operand(trans_b ? Shape{width, depth} : Shape{depth, width})};
    if (flag()) inputs.push_back(operand(random_.pick<Shape>({{}, {width}, {1, width}, {1, 1}})));
    return epilogue(add("Gemm", inputs,
                        {{"transA", trans_a},
                         {"transB", trans_b},
                         {"alpha", random_.pick<float>({1, 0.5})},
                         {"beta", random_.pick<float>({1, 0, -2})}}));
  }

  ValueId attention(ValueId x) {
    if (rank(x) < 2) return x;
    std::vector<ValueId> inputs = {x, twin(x), add("Tanh", {x})};
    if (flag()) inputs.push_back(operand({extent(x, -2)}));
    return add("ScaledAttention", inputs, {{"scale", 0.25F}});
  }

  ValueId concat(ValueId x) { return add("Concat", {twin(x), x}, {{"axis", axis(x)}}); }

  ValueId split(ValueId x) {
    const int64_t along = axis(x);
    const ValueId sizes = ints({1, extent(x, along) - 1});
    const Node node = {
        "Split", {x, sizes}, {graph_.add_value("a"), graph_.add_value("b")}, {{"axis", along}}};
    infer_node(graph_, node);
    graph_.nodes.push_back(node);
    return node.outputs[extent(x, along) > 1 ? flag() : 0];
  }

  ValueId slice(ValueId x) {
    if (flag()) return add("Slice", {x, ints({0, -2}), ints({9, 9})});
    const ValueId along = ints({axis(x)});
    if (flag()) return add("Slice", {x, ints({-1}), ints({-99}), along, ints({-2})});
    return add("Slice", {x, ints({-3}), ints({99}), along});
  }

  ValueId pad(ValueId x) {
    if (flag()) return add("Pad", {x, ints({1, 2}), kNoValue, ints({axis(x)})});
    Ints pads(size_t{2} * rank(x));
    for (int64_t& entry : pads) entry = random_.chance(0.3) ? 1 : 0;
    return add("Pad", {x, ints(pads)});
  }

  ValueId reduce(ValueId x) {
    const auto op = random_.pick<std::string>({"ReduceMean", "ReduceSum", "ReduceMax"});
    const ValueId axes = ints(flag() ? Ints{axis(x)} : Ints{axis(x), axis(x)});
    for (const int64_t at : to_ints(*graph_.constant(axes))) extent(x, at);  // Never empty.
    if (flag()) return add(op, {x, axes}, {{"keepdims", 0}});
    const ValueId kept = add(op, {x, axes});
    return flag() ? either_way("Add", x, kept) : add("Squeeze", {kept, axes});
  }

  ValueId gather(ValueId x) {
    const int64_t along = axis(x);
    const int64_t last = extent(x, along) - 1;
    return add("Gather", {x, flag() ? index(last) : ints({last, 0})}, {{"axis", along}});
  }

  // By sizes that only a plan knows.
  ValueId reshape(ValueId x) {
    if (random_.chance(0.3)) return add("Unsqueeze", {x, ints({axis(x)})});
    const int64_t middle = axis(x);
    const ValueId swapped = add(
        "Concat", {add("Shape", {x}, {{"start", middle}}), add("Shape", {x}, {{"end", middle}})},
        {{"axis", 0}});
    return add("Reshape", {x, swapped}, {{"allowzero", 1}});
  }

  ValueId normalize(ValueId x) {
    if (flag()) return add("Softmax", {x}, {{"axis", axis(x)}});
    const Shape channels = {extent(x, 1)};
    return add("BatchNormalization", {x, weights(channels), weights(channels), weights(channels),
                                      weights(channels, 0.25)});
  }

  // Ends a region: the size is computed from an input's elements.
  ValueId crop_by_data(ValueId x) {
    const ValueId given =
        graph_.add_input(cat("n{}", graph_.values.size()), {DType::kInt64, Dims{1}});
    const ValueId end = add("Add", {given, ints({1})});
    return add("Slice", {x, ints({0}), end, ints({axis(x)})});
  }

  Random random_;
  Graph graph_;
  std::vector<ValueId> floats_;
};

}  // namespace

Graph random_graph(uint64_t seed) { return GraphMaker(seed).make(); }

}  // namespace burnish::testing
