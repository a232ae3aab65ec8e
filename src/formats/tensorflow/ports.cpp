// Finding a network's inputs and outputs.
#include <algorithm>

#include "formats/tensorflow/importer.h"

namespace burnish::tensorflow {
namespace {

bool only_reports(const Vertex& vertex) {
  return vertex.op == "PrintV2" || vertex.op.find("Summary") != std::string::npos;
}

// Nodes that keep books, feed or train, whose ends are no results.
bool is_bookkeeping(const Vertex& vertex) {
  constexpr std::string_view kWords[] = {
      "Initializ", "Iterator", "MergeV2Checkpoints", "NoOp", "Queue", "Restore", "Save"};
  const auto has = [&](std::string_view word) { return vertex.op.find(word) != std::string::npos; };
  return vertex.op == "Assert" || only_reports(vertex) || is_assignment(vertex.op) ||
         std::ranges::any_of(kWords, has) || vertex.name.starts_with("gradients");
}

Port port_at(const Network& network, Edge edge) {
  return {cat("{}:{}", network[edge.vertex].name, edge.output), edge};
}

// Whether the vertex is what is left of a loop or a branch that nothing reads.
bool is_loose_end(const Network& network, int index) {
  const std::string_view op = network[network.origin({index}).vertex].op;
  return op == "Exit" || op == "Switch" || op == "Enter" || op.starts_with("Placeholder") ||
         op == "TensorArrayV3" || op == "TensorArrayWriteV3" || op == "TensorArrayScatterV3";
}

}  // namespace

Port find_port(const Network& network, std::string_view name, std::string_view role) {
  if (const std::optional<Edge> edge = network.find(name)) return port_at(network, *edge);
  constexpr size_t kMaxHints = 5;
  const std::string_view node = name.substr(0, name.find(':'));
  const std::string_view leaf = node.substr(node.rfind('/') + 1);
  std::vector<std::string> hints;
  for (int index = 0; index < network.size() && hints.size() < kMaxHints; ++index) {
    const std::string_view other = network[index].name;
    if (other.ends_with(leaf)) hints.push_back(cat("'{}'", other));
  }
  fail("the graph has no node '{}' to serve as an {}; {}", node, role,
       hints.empty() ? "`burnish inspect` lists those that it has at its ends"
                     : cat("did you mean {}?", join(hints, " or ")));
}

std::vector<Port> likely_outputs(const Network& network) {
  std::vector<std::vector<int>> readers(network.size());
  std::vector<bool> is_awaited(network.size());
  std::vector<int> fed;
  for (int index = 0; index < network.size(); ++index) {
    const Vertex& vertex = network[index];
    if (vertex.op.starts_with("Placeholder") || vertex.op == "IteratorGetNext")
      fed.push_back(index);
    // A result may well be summarized or printed, but what is asserted or assigned is none.
    if (only_reports(vertex) || vertex.name.starts_with("gradients")) continue;
    for (const Edge edge : vertex.inputs) readers[edge.vertex].push_back(index);
    if (is_bookkeeping(vertex)) continue;
    for (const int earlier : vertex.after) is_awaited[earlier] = true;
  }
  // A graph without inputs has results all the same.
  std::vector<bool> is_fed(network.size(), fed.empty());
  while (!fed.empty()) {
    const int index = fed.back();
    fed.pop_back();
    if (!is_fed[index]) fed.insert(fed.end(), readers[index].begin(), readers[index].end());
    is_fed[index] = true;
  }
  std::vector<Port> outputs;
  for (int index = 0; index < network.size(); ++index) {
    const Vertex& vertex = network[index];
    if (!is_fed[index] || !readers[index].empty() || is_awaited[index] || vertex.inputs.empty() ||
        is_bookkeeping(vertex) || is_loose_end(network, index)) {
      continue;
    }
    for (int output = 0, count = vertex.output_count(); output < count; ++output) {
      outputs.push_back(port_at(network, {index, output}));
    }
  }
  if (outputs.empty()) fail("no node of the graph looks like a result; name the outputs");
  return outputs;
}

}  // namespace burnish::tensorflow
