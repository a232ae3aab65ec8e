// Every pass, alone and in sequence, must keep the results of random graphs. These are made of the
// patterns that the passes look for, now and then slightly wrong, and with their inner values read
// from outside.
#include <gtest/gtest.h>

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "check.h"
#include "ops/axes.h"
#include "ops/bodies.h"
#include "support/tensors.h"

namespace burnish::testing {
namespace {

const Attributes kDropAxes = {{"keepdims", int64_t{0}}};

class GraphMaker {
 public:
  explicit GraphMaker(uint64_t seed) : random_(seed) {}

  Graph make() {
    using Motif = ValueId (GraphMaker::*)(ValueId);
    const std::vector<Motif> motifs = {
        &GraphMaker::transpose, &GraphMaker::transpose, &GraphMaker::view,
        &GraphMaker::reshape,   &GraphMaker::affine,    &GraphMaker::affine,
        &GraphMaker::combine,   &GraphMaker::window,    &GraphMaker::dense,
        &GraphMaker::gate,      &GraphMaker::norm,      &GraphMaker::attention,
        &GraphMaker::control,   &GraphMaker::recurrent, &GraphMaker::detect,
        &GraphMaker::join,      &GraphMaker::select};
    const Dim batch = random_.chance(0.5) ? Dim::symbol("batch") : size();
    ValueId x = graph_.add_input("x", {DType::kFloat32, Dims{batch, size(), size(), size()}});
    floats_ = {x};
    for (int step = 0; step < 10; ++step) {
      if (random_.chance(0.1)) x = random_.pick(floats_);
      try {
        x = (this->*random_.pick(motifs))(x);
      } catch (const Error&) {
        // The motif does not fit this shape. What it added so far stays, as unused nodes.
      }
    }
    graph_.outputs = {{"y", x}, {"inner", random_.pick(floats_)}};
    return graph_;
  }

 private:
  int64_t size() { return random_.between(1, 4); }
  int rank(ValueId x) const { return graph_[x].type.rank(); }
  int64_t axis(ValueId x) { return random_.between(-rank(x), rank(x) - 1); }
  int64_t mostly(int64_t usual, int64_t odd) { return random_.chance(0.85) ? usual : odd; }

  // An open size gives 1, which broadcasts to it or makes the motif fail.
  int64_t extent(ValueId x, int64_t axis) const {
    const Dim& dim = (*graph_[x].type.shape)[normalize_axis(axis, rank(x))];
    return dim.is_constant() ? dim.value() : 1;
  }

  ValueId add(std::string op, std::vector<ValueId> inputs, Attributes attributes = {}) {
    const ValueId id = append_node(graph_, std::move(op), std::move(inputs), std::move(attributes));
    if (graph_[id].type.dtype == DType::kFloat32 && rank(id) > 0) floats_.push_back(id);
    return id;
  }

  ValueId either_way(const std::string& op, ValueId a, ValueId b) {
    return random_.chance(0.5) ? add(op, {a, b}) : add(op, {b, a});
  }

  ValueId weights(Shape shape, float low = -1) {
    return graph_.add_constant("w", random_.floats(std::move(shape), low, 1));
  }

  ValueId ints(const Ints& values) { return graph_.add_constant("i", ints_tensor(values)); }

  // Now and then a little off, or of a rank that enlarges the result.
  ValueId number(double value) {
    const Tensor tensor = scalar_tensor(DType::kFloat32, random_.chance(0.05) ? value + 1 : value);
    return graph_.add_constant("n", tensor.reshaped(Shape(mostly(0, random_.between(1, 5)), 1)));
  }

  ValueId transpose(ValueId x) {
    Ints perm = all_axes(rank(x));
    for (int64_t& entry : perm) std::swap(entry, perm[random_.between(0, rank(x) - 1)]);
    ValueId y = add("Transpose", {x}, {{"perm", perm}});
    if (random_.chance(0.5)) return y;
    y = random_.chance(0.5) ? affine(y) : gate(y);
    Ints back(perm.size());
    for (int index = 0; index < std::ssize(perm); ++index) back[perm[index]] = index;
    return add("Transpose", {y}, {{"perm", back}});
  }

  // A sequence, or an If with work for several passes in its branches.
  ValueId control(ValueId x) {
    if (random_.chance(0.5)) {
      const Attributes along = {{"axis", axis(x)}};
      return add("ConcatFromSequence", {append_node(graph_, "SplitToSequence", {x}, along)}, along);
    }
    const ValueId sizes = add("Shape", {x});
    const ValueId single = add("Equal", {add("Gather", {sizes, ints({axis(x)})}), ints({1})});
    Node node = {"If", {single, x, number(2)}, {graph_.add_value("picked")}};
    for (const std::string nodes : {"s = Sigmoid(x) y = Mul(x, s)", "m = Neg(n) y = Add(x, m)"}) {
      node.bodies.push_back(parse_graph(
          "input c: bool[1] input x: float32[...] input n: float32[...] " + nodes + " output y"));
    }
    infer_bodies(graph_, node);
    infer_node(graph_, node);
    if (rank(node.outputs[0]) < 0) return x;
    return graph_.nodes.emplace_back(std::move(node)).outputs[0];
  }

  ValueId view(ValueId x) {
    switch (random_.between(0, 5)) {
      case 0:
        return add("Identity", {x});
      case 1:
        return add("Unsqueeze", {x, ints({axis(x)})});
      case 2:
        return add("Flatten", {x}, {{"axis", axis(x)}});
      case 3:
        return add("Reshape", {x, ints({0, extent(x, -1), -1})});
      case 4:
        if (rank(x) < 2) return x;
        return add("Gather", {x, graph_.add_constant("i", scalar_tensor(DType::kInt64, -1))},
                   {{"axis", axis(x)}});
      default:
        return random_.chance(0.5)
                   ? add("Slice", {x, ints({0}), ints({99}), ints({axis(x)}), ints({size()})})
                   : add("Slice", {x, ints({-1}), ints({-99}), ints({axis(x)}), ints({-1})});
    }
  }

  // To its own sizes in another order, computed at run time.
  ValueId reshape(ValueId x) {
    Ints order = all_axes(rank(x));
    std::swap(order.back(), order[random_.between(0, rank(x) - 1)]);
    return add("Reshape", {x, add("Gather", {add("Shape", {x}), ints(order)})});
  }

  ValueId affine(ValueId x) {
    if (random_.chance(0.2)) {
      const Shape channels = {extent(x, 1)};
      return add("BatchNormalization", {x, weights(channels), weights(channels), weights(channels),
                                        weights(channels, 0.5)});
    }
    Shape shape(random_.between(1, rank(x)), 1);
    shape[0] = mostly(extent(x, -std::ssize(shape)), 1);
    ValueId operand = random_.chance(0.2) ? number(1) : weights(shape, 0.5);
    if (random_.chance(0.2)) operand = add("Sqrt", {operand});
    if (random_.chance(0.2)) return add("Div", {x, operand});
    return either_way(random_.pick<std::string>({"Add", "Sub", "Mul"}), x, operand);
  }

  ValueId combine(ValueId x) {
    if (random_.chance(0.5)) return add("Add", {x, random_.pick(floats_)});
    return add("Add", {add("Tanh", {x}), add("Tanh", {x})});
  }

  ValueId join(ValueId x) {
    const bool stacks = rank(x) < 4 && random_.chance(0.5);
    std::vector<ValueId> items;
    for (const std::string op : {"Less", "Greater", "Equal"}) {
      ValueId item = add(op, {x, weights({1})});
      if (random_.chance(0.1)) item = add("Cast", {item}, {{"to", int64_t{6}}});
      item = add("Cast", {item}, {{"to", int64_t{1}}});
      items.push_back(stacks ? add("Unsqueeze", {item, ints({0})}) : item);
    }
    return add("Concat", items, {{"axis", stacks ? 0 : axis(x)}});
  }

  ValueId select(ValueId x) {
    Shape shape(rank(x), 1);
    Ints repeats(rank(x), 1);
    shape[0] = mostly(extent(x, 0), 1);
    shape.back() = mostly(1, 2);
    repeats.back() = mostly(extent(x, -1) / shape.back(), 2);
    const ValueId small = weights(shape);
    const ValueId full = random_.chance(0.5) ? add("Tile", {small, ints(repeats)})
                                             : add("Expand", {small, add("Shape", {x})});
    return add("Where",
               {add("Less", {full, number(0)}), random_.chance(0.9) ? x : small, number(3)});
  }

  ValueId recurrent(ValueId x) {
    if (rank(x) > 3) x = add("ReduceMean", {x, ints({-1})}, {{"keepdims", int64_t{0}}});
    const int64_t gates = random_.pick<int64_t>({3, 4});
    const auto layer = [&](ValueId steps, const char* direction) {
      const int64_t hidden = mostly(2, 1);
      return add(gates == 3 ? "GRU" : "LSTM",
                 {steps, weights({1, gates * hidden, extent(x, -1)}),
                  weights({1, gates * hidden, hidden})},
                 {{"direction", direction}});
    };
    const ValueId forward = layer(x, "forward");
    if (random_.chance(0.5)) return add("Sub", {forward, layer(x, "reverse")});
    const ValueId reversed =
        add("Slice", {x, ints({-1}), ints({INT64_MIN}), ints({mostly(0, 1)}), ints({-1})});
    return add("Sub", {forward, layer(reversed, "forward")});
  }

  // Adds to `x` what two suppressions select, of which the second may depend on the first.
  ValueId detect(ValueId x) {
    const auto suppress = [&](ValueId most) {
      const ValueId scores = add("Mul", {weights({1, 2, 6}), add("ReduceMax", {x}, kDropAxes)});
      const ValueId chosen = add("NonMaxSuppression", {weights({1, 6, 4}), scores, most});
      return add("ReduceSum", {chosen}, kDropAxes);
    };
    const ValueId first = suppress(ints({size()}));
    const ValueId total =
        add("Sub", {first, suppress(random_.chance(0.2) ? first : ints({size()}))});
    return add("Add", {x, add("Sin", {add("Cast", {total}, {{"to", int64_t{1}}})})});
  }

  ValueId window(ValueId x) {
    const auto pad = [&] { return random_.between(0, 1); };
    if (rank(x) != 4 ||
        !to_constants({graph_[x].type.shape->begin() + 1, graph_[x].type.shape->end()})) {
      return x;
    }
    if (random_.chance(0.5)) x = add("Relu", {x});
    x = add("Pad", {x, ints({0, mostly(0, 1), pad(), pad(), 0, 0, pad(), pad()})});
    Attributes attributes = {{"kernel_shape", Ints{2, 3}},
                             {"pads", Ints{0, mostly(0, 1), 0, mostly(0, 1)}},
                             {"strides", Ints{2, size()}}};
    if (random_.chance(0.5)) {
      return affine(add("Conv", {x, weights({size(), extent(x, 1), 2, 3})}, attributes));
    }
    attributes.set("ceil_mode", pad());
    if (random_.chance(0.5)) return add("MaxPool", {x}, attributes);
    attributes.set("count_include_pad", pad());
    return add("AveragePool", {x}, attributes);
  }

  ValueId dense(ValueId x) {
    if (rank(x) < 2 || !graph_[x].type.shape->back().is_constant()) return x;
    const int64_t width = size();
    if (rank(x) > 2) return affine(add("MatMul", {x, weights({extent(x, -1), width})}));
    const ValueId w = add("Transpose", {weights({width, extent(x, -1)})});
    return affine(add("Gemm", {x, w, weights({width})}, {{"alpha", 0.5F}, {"beta", 2.0F}}));
  }

  ValueId gate(ValueId x) {
    switch (random_.between(0, 2)) {
      case 0:
        return either_way("Mul", x, add("Sigmoid", {x}));
      case 1:
        return either_way("Mul", x, add("HardSigmoid", {x}, {{"alpha", 1.0F / mostly(6, 5)}}));
      default:
        const ValueId erf = add("Erf", {add("Div", {x, number(1.41421356)})});
        return either_way("Mul", either_way("Mul", x, either_way("Add", erf, number(1))),
                          number(0.5));
    }
  }

  ValueId norm(ValueId x) {
    const int64_t along = mostly(random_.pick<int64_t>({-1, 1}), axis(x));
    const ValueId centred = add("Sub", {x, add("ReduceMean", {x, ints({along})})});
    const ValueId square = add("Mul", {centred, centred});
    const ValueId variance = add("ReduceMean", {square, ints({mostly(along, axis(x))})});
    return affine(add("Div", {centred, add("Sqrt", {either_way("Add", variance, number(0.25))})}));
  }

  ValueId attention(ValueId x) {
    if (rank(x) < 2) return x;
    Ints swap = all_axes(rank(x));
    std::swap(swap[rank(x) - 2], swap[rank(x) - 1]);
    const ValueId keys = add("Transpose", {add("Tanh", {x})}, {{"perm", swap}});
    ValueId scores = add("MatMul", {either_way("Mul", x, number(0.5)), keys});
    if (random_.chance(0.5)) scores = add("Div", {scores, number(2)});
    if (random_.chance(0.5)) scores = either_way("Add", scores, weights({extent(scores, -1)}));
    return add("MatMul", {add("Softmax", {scores}, {{"axis", mostly(-1, axis(x))}}), x});
  }

  Random random_;
  Graph graph_;
  std::vector<ValueId> floats_;
};

TEST(RandomGraphs, KeepTheirResultsThroughEveryPass) {
  constexpr int kGraphs = 300;
  std::map<std::string_view, int> rewrites;
  int evaluated = 0;
  for (int seed = 0; seed < kGraphs && !HasFailure(); ++seed) {
    const Graph original = GraphMaker(seed).make();
    SCOPED_TRACE("seed " + std::to_string(seed) + "\n" + to_text(original));
    const std::vector<Tensor> inputs = Random(seed).inputs(original, {{"batch", 1 + seed % 3}});
    std::vector<Tensor> want;
    try {
      want = evaluate_graph(original, inputs);
    } catch (const Error&) {
      continue;  // The graph tied its open batch to another size.
    }
    ++evaluated;

    Graph through_all = original;
    for (const Pass& pass : all_passes()) {
      SCOPED_TRACE(pass.name);
      Graph alone = original;
      if (run_checked(pass, alone) > 0) {
        ++rewrites[pass.name];
        expect_results(alone, inputs, want);
      }
      if (run_checked(pass, through_all) > 0) expect_results(through_all, inputs, want);
    }
  }
  EXPECT_GT(evaluated, kGraphs * 3 / 4);
  for (const Pass& pass : all_passes()) EXPECT_GE(rewrites[pass.name], 10) << pass.name;
}

}  // namespace
}  // namespace burnish::testing
