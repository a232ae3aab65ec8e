// The nodes of a graph or a function, linked, and the routines that they make up.
#pragma once

#include <compare>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "formats/tensorflow/proto.h"

namespace burnish::tensorflow {

// A tensor: one output of a vertex.
struct Edge {
  int vertex = 0;
  int output = 0;

  friend auto operator<=>(const Edge&, const Edge&) = default;
};

class Network;

// The part of a network that lies between `arguments` and `results`: a whole model, a function, a
// loop's body or a branch. It reads nothing else from around it.
struct Routine {
  const Network* network = nullptr;
  std::vector<Edge> arguments;
  std::vector<Edge> results;
  // Vertices that run whether or not a result needs them.
  std::vector<int> effects;

  // The vertices to run, each after its inputs. Throws on a cycle.
  std::vector<int> schedule() const;
};

// Stands for a value that a routine is given.
constexpr std::string_view kArgument = "_Arg";

struct Vertex : NodeDef {
  std::vector<Edge> inputs;
  // Vertices that must have run first.
  std::vector<int> after;
  // Of a While or an If that was made of TF1's nodes. TF2's name functions instead.
  std::vector<Routine> bodies;
  // Of a convolution that stood between SpaceToBatchND and BatchToSpaceND, for each spatial axis.
  Ints dilation;
  // The outputs that are lists, and are stacked later: their items must all have one shape.
  std::set<int> stacked;

  void become(std::string_view new_op, std::vector<Edge> new_inputs);
  int output_count() const;
};

class Network {
 public:
  // `arguments` are those of a function. Throws if names repeat, or an input is missing.
  explicit Network(std::vector<NodeDef> nodes, std::span<const std::string_view> arguments = {});
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;

  int size() const { return static_cast<int>(vertices_.size()); }
  Vertex& operator[](int index) { return vertices_[index]; }
  const Vertex& operator[](int index) const { return vertices_[index]; }
  // Those that are there stay in place.
  int add(Vertex vertex);

  // "node", "node:1", or "node:role:1".
  std::optional<Edge> find(std::string_view name) const;
  // What `edge` is a plain copy of.
  Edge origin(Edge edge) const;
  // The vertex that computes that, if it applies `op`.
  const Vertex* producer(Edge edge, std::string_view op) const;
  // Its elements, if it is a small Const of integers.
  std::optional<Ints> constant(Edge edge) const;

  // Puts a new argument in the place of `edge`, for all its readers.
  Edge cut(Edge edge);
  // Readies the network for conversion: see rewrites.h.
  void restructure();

 private:
  std::deque<Vertex> vertices_;
  std::unordered_map<std::string_view, int> by_name_;
};

// A model's functions, each linked when it is first called.
class Library {
 public:
  explicit Library(std::vector<FunctionDef> functions);

  bool has(std::string_view name) const { return definitions_.contains(name); }
  // Throws if there is none.
  const Routine& operator[](std::string_view name);
  // The function that `vertex` calls, or null if it is no call.
  const Routine* callee(const Vertex& vertex);

 private:
  std::map<std::string_view, FunctionDef> definitions_;
  std::deque<Network> networks_;
  std::map<std::string_view, Routine> routines_;
};

}  // namespace burnish::tensorflow
