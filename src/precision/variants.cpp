#include "precision/variants.h"

#include <algorithm>
#include <tuple>

#include "ir/elements.h"
#include "ir/walk.h"
#include "ops/infer.h"
#include "precision/weights.h"
#include "tune/duel.h"

namespace burnish {

// Rewrites one graph, but not the bodies in it.
class Variants::Writer {
 public:
  Writer(Variants& variants, Graph& graph, int part, const Assignment& assignment)
      : variants_(variants),
        graph_(graph),
        assignment_(assignment),
        readers_(find_readers(graph)),
        nodes_(std::exchange(graph.nodes, {})) {
    for (size_t index = 0; index < assignment.size(); ++index) {
      const Layer& layer = variants.layers_[index];
      if (layer.graph != part) continue;
      layer_at_[layer.node] = index;
      if (layer.kind != LayerKind::kOther) makers_[layer.result] = index;
    }
  }

  void run() {
    for (const auto& [node, index] : layer_at_) {
      if (assignment_[index] != Precision::kInt8) continue;
      correct_bias(index);
      if (feed_of(index).grid) byte_readers_[{node, 0}] = &feed_of(index);
    }
    keep_in_bytes();
    for (int index = 0; index < std::ssize(nodes_); ++index) {
      Node node = nodes_[index];
      for (size_t input = 0; input < node.inputs.size(); ++input) {
        const auto reader = byte_readers_.find({index, input});
        if (reader == byte_readers_.end()) continue;
        node.inputs[input] = on_grid(node.inputs[input], *reader->second, node);
      }
      if (layer_at_.contains(index)) lower(layer_at_[index], node);
      graph_.nodes.push_back(std::move(node));
    }
    graph_.compact();
  }

 private:
  const QuantizedLayer& quantized(size_t layer) const {
    return variants_.quantized_->layers[layer];
  }
  const Feed& feed_of(size_t layer) const {
    return variants_.quantized_->feeds[quantized(layer).feed];
  }
  bool is_made_in_int8(ValueId id) const {
    return makers_.contains(id) && assignment_[makers_.at(id)] == Precision::kInt8;
  }

  void correct_bias(size_t layer) {
    const std::vector<float>& correction = quantized(layer).weights.correction;
    const std::optional<Port>& port = variants_.layers_[layer].bias;
    if (correction.empty() || !port) return;
    ValueId& id = nodes_[port->node].inputs[port->input];
    Tensor bias = graph_.constant(id)->clone();
    std::ranges::transform(bias.values<float>(), correction, bias.values<float>().begin(),
                           std::plus());
    id = graph_.add_constant(graph_[id].name, std::move(bias));
  }

  // Whether a reader is the residual Add of an int8 layer, whose kernel can read bytes there.
  bool is_byte_residual(Port reader) const {
    if (reader.node == kOutside || nodes_[reader.node].op != "Add") return false;
    return std::ranges::any_of(layer_at_, [&](const auto& entry) {
      return assignment_[entry.second] == Precision::kInt8 &&
             std::ranges::count(variants_.layers_[entry.second].tail, reader.node) > 0;
    });
  }

  // Where a layer's result need never exist as floats, lets its other readers read the bytes too.
  void keep_in_bytes() {
    const auto can_read_bytes = [&](Port reader) {
      return byte_readers_.contains({reader.node, reader.input}) || is_byte_residual(reader);
    };
    for (const auto& [port, feed] : decltype(byte_readers_)(byte_readers_)) {
      const std::vector<Port>& readers = readers_[feed->value];
      if (!is_made_in_int8(feed->value) || !std::ranges::all_of(readers, can_read_bytes)) continue;
      for (const Port reader : readers)
        byte_readers_.try_emplace({reader.node, reader.input}, feed);
    }
  }

  ValueId on_grid(ValueId id, const Feed& feed, const Node& reader) {
    const auto [entry, is_new] = on_grid_.try_emplace({id, &feed});
    if (!is_new) return entry->second;
    const Grid grid = feed.grid.value();
    const std::string name = graph_[id].name;
    const ValueId scale =
        graph_.add_constant(name + "_scale", scalar_tensor(DType::kFloat32, grid.scale));
    const ValueId zero =
        graph_.add_constant(name + "_zero", scalar_tensor(DType::kUint8, grid.zero));
    const ValueId bytes = add("QuantizeLinear", {id, scale, zero}, {}, reader);
    return entry->second = add("DequantizeLinear", {bytes, scale, zero}, {}, reader);
  }

  // A conversion counts as the work of the first node that needs it.
  ValueId add(std::string op, std::vector<ValueId> inputs, Attributes attributes,
              const Node& owner) {
    return append_node(graph_, std::move(op), std::move(inputs), std::move(attributes),
                       owner.origins);
  }

  // What `make` gives, made once for all that read `id` in the same way.
  template <class Make>
  ValueId shared(ValueId id, Precision precision, int axis, const Make& make) {
    const auto [entry, is_new] = converted_.try_emplace({id, precision, axis});
    return is_new ? entry->second = make() : entry->second;
  }

  void lower(size_t layer, Node& node) {
    const Precision precision = assignment_[layer];
    if (precision == Precision::kFloat32) return;
    if (precision == Precision::kInt8) return lower_to_bytes(layer, node);
    const DType dtype = precision == Precision::kBFloat16 ? DType::kBFloat16 : DType::kFloat16;
    const auto by_way_of = [&](ValueId id) {
      return shared(id, precision, 0, [&] {
        const Tensor* weights = graph_.constant(id);
        const ValueId narrow =
            weights ? graph_.add_constant(graph_[id].name, variants_.narrowed(*weights, dtype))
                    : add("Cast", {id}, cast_to(dtype), node);
        return add("Cast", {narrow}, cast_to(DType::kFloat32), node);
      });
    };
    for (const size_t input : weight_inputs(graph_, node)) {
      // Moving outliers may have taken the weights beyond the reach of float16.
      if (dtype == DType::kFloat16 && !fits_half(*graph_.constant(node.inputs[input]))) continue;
      node.inputs[input] = by_way_of(node.inputs[input]);
    }
    if (precision == Precision::kBFloat16) node.inputs[0] = by_way_of(node.inputs[0]);
  }

  void lower_to_bytes(size_t layer, Node& node) {
    const Feed& feed = feed_of(layer);
    if (!feed.grid) {
      node.inputs[0] = shared(node.inputs[0], Precision::kInt8, feed.axis, [&] {
        return add("RoundToBytes", {divided(node.inputs[0], feed, node)},
                   {{"axis", int64_t{feed.axis}}}, node);
      });
    }
    const int axis = variants_.layers_[layer].output_axis;
    node.inputs[1] = shared(node.inputs[1], Precision::kInt8, axis, [&] {
      const ByteWeights& bytes = quantized(layer).weights;
      const std::string name = graph_[node.inputs[1]].name;
      return add("DequantizeLinear",
                 {graph_.add_constant(name, bytes.levels),
                  graph_.add_constant(name + "_scale", bytes.scales)},
                 {{"axis", int64_t{axis}}}, node);
    });
  }

  ValueId divided(ValueId id, const Feed& feed, const Node& reader) {
    if (feed.divisors.empty()) return id;
    std::vector<float> factors = feed.divisors;
    for (float& factor : factors) factor = 1 / factor;
    const ValueId constant = graph_.add_constant(graph_[id].name + "_factors",
                                                 Tensor::of({std::ssize(factors)}, factors));
    return add("Mul", {id, constant}, {}, reader);
  }

  Variants& variants_;
  Graph& graph_;
  const Assignment& assignment_;
  Readers readers_;
  std::vector<Node> nodes_;
  // Layers by their nodes, and by their results.
  std::map<int, size_t> layer_at_;
  std::map<ValueId, size_t> makers_;

  // The node inputs that are rounded to a feed's grid.
  std::map<std::pair<int, size_t>, const Feed*> byte_readers_;
  std::map<std::pair<ValueId, const Feed*>, ValueId> on_grid_;
  std::map<std::tuple<ValueId, Precision, int>, ValueId> converted_;
};

Graph Variants::write(const Assignment& assignment, bool stamp) {
  const bool has_bytes = std::ranges::count(assignment, Precision::kInt8) > 0;
  Graph graph = has_bytes ? quantized_->graph : graph_;
  if (stamp) graph = stamped(std::move(graph));
  int part = 0;
  for_each_graph(graph, [&](Graph& one) { Writer(*this, one, part++, assignment).run(); });
  return graph;
}

Tensor Variants::narrowed(const Tensor& weights, DType dtype) {
  const auto [entry, is_new] = narrowed_.try_emplace({weights.data(), weights.size(), dtype});
  if (is_new) entry->second = converted(weights, dtype);
  return entry->second.reshaped(weights.shape());
}

}  // namespace burnish
