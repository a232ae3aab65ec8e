// The bookkeeping of layout assignment: which value of the lowered graph holds each value of the
// source graph, and in what order of axes.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "ir/graph.h"
#include "ops/permutation.h"

namespace burnish {

// Stored axis i is logical axis order[i]. The empty order is the plain one, for any rank.
using Order = Ints;

class Placer {
 public:
  // Starts the lowered graph with the inputs and constants of `source`.
  explicit Placer(const Graph& source);

  const Graph& source() const { return source_; }
  Graph& lowered() { return lowered_; }

  bool is_output(ValueId value) const { return places_[value].is_output; }

  // Where a source value is now.
  ValueId stored(ValueId value) const { return places_[value].stored; }
  const Order& order(ValueId value) const { return places_[value].order; }
  // Whether it is a constant, or is widened from one.
  bool is_weight(ValueId value) const {
    return lowered_.constant(stored(value)) || widened_.contains(stored(value));
  }
  // `transposes` are the origins of one that is put off. The fetch that carries it out gets them.
  void place(ValueId value, ValueId stored, Order order, std::vector<Origin> transposes = {});

  // A source value in the given order, transposed if that has not been done yet. A value of lower
  // rank first gets leading axes, as in broadcasting. Accepts kNoValue.
  ValueId fetch(ValueId value, const Order& order, const Node& reader);

  // Appends `node` with `inputs` from the lowered graph. Its outputs are stored in `order`.
  void emit(Node node, std::vector<ValueId> inputs, const Order& order);
  ValueId ints(const Ints& values);

 private:
  struct Place {
    ValueId stored = kNoValue;
    Order order;
    bool is_output = false;
    std::vector<Origin> transposes;
  };

  // Appends a node or, for constants, gives its result.
  ValueId derive(std::string op, std::vector<ValueId> inputs, Attributes attributes,
                 const Node& reader);

  const Graph& source_;
  Graph lowered_;
  std::vector<Place> places_;
  std::map<std::pair<ValueId, Ints>, ValueId> transposed_;
  std::set<ValueId> widened_;
};

}  // namespace burnish
