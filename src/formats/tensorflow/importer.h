// From a GraphDef to a graph, whether that is a file of its own or a part of a SavedModel.
#pragma once

#include <string>
#include <vector>

#include "formats/imported.h"
#include "formats/tensorflow/converter.h"

namespace burnish::tensorflow {

// A tensor at the model's edge.
struct Port {
  // What the user calls it.
  std::string name;
  Edge edge;
  // What a signature declares. TensorFlow's number for a type is never 0.
  int64_t data_type = 0;
  PartialShape shape;
  // Of an input: whether it is left out if no output needs it.
  bool may_go = false;
};

struct Interface {
  // Placeholders that are not among these become inputs too, if they are needed.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

// Throws if the network has no such tensor. The result is named "node:0".
Port find_port(const Network& network, std::string_view name, std::string_view role);
// The ends of the network that look like results, rather than like savers, summaries or training.
std::vector<Port> likely_outputs(const Network& network);

struct Model {
  // Constants may view the model's bytes, which `owner` keeps alive.
  Model(GraphDef definition, std::shared_ptr<const void> owner);

  // Sets all but the format, the producer and what is about files.
  ImportedModel import(Interface interface, const ImportOptions& options,
                       const VariableReader& variables);

  std::map<std::string, int> operators;
  int64_t version;
  std::shared_ptr<const void> owner;
  Network network;
  Library library;
};

}  // namespace burnish::tensorflow
