#include "precision/gpu_formats.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "ir/elements.h"
#include "precision/float16.h"
#include "precision/restore.h"
#include "precision/variants.h"

namespace burnish {
namespace {

// Each one costs a session.
constexpr int kGpuTrials = 25;

// Lowers as many as are accepted of the layers that have no obstacle.
Lowered lower_accepted(std::span<const Layer> layers, std::span<const std::string_view> obstacles,
                       Precision goal, const PrecisionJob& job,
                       const std::function<Graph(const Assignment&)>& write) {
  std::vector<size_t> movers;
  std::vector<Suspect> suspects;
  for (size_t i = 0; i < layers.size(); ++i) {
    if (!obstacles[i].empty()) continue;
    movers.push_back(i);
    suspects.push_back({.worth = layers[i].multiply_adds + 1});
  }
  const auto assign = [&](const std::vector<bool>& moves) {
    Assignment assignment(layers.size(), Precision::kFloat32);
    for (size_t i = 0; i < movers.size(); ++i) {
      if (moves[i]) assignment[movers[i]] = goal;
    }
    return assignment;
  };
  const Inquiry inquiry = {
      [&](const auto& moves) { return job.examiner.error(write(assign(moves))); },
      [&](const auto& moves) { return job.examiner.accepts(write(assign(moves))); }, kGpuTrials};
  std::vector<bool> moves(movers.size(), true);
  if (!movers.empty() && !inquiry.accepts(moves)) moves = acquit(suspects, inquiry);

  const Assignment assignment = assign(moves);
  Lowered result = {.graph = write(assignment), .goal = goal};
  for (size_t i = 0; i < layers.size(); ++i) {
    const bool is_restored = obstacles[i].empty() && assignment[i] != goal;
    result.layers.push_back({layers[i].origin, layers[i].multiply_adds, assignment[i],
                             assignment[i] == Precision::kInt8,
                             is_restored ? "it costs too much accuracy" : obstacles[i]});
    result.restored += is_restored ? 1 : 0;
  }
  return result;
}

// Turns each uint8 grid into the narrowest int8 one around zero that holds it.
Graph centred(Graph graph) {
  for (Node& node : graph.nodes) {
    if (!node.op.ends_with("antizeLinear") || !node.has_input(2)) continue;
    const float step = graph.constant(node.inputs[1])->values<float>()[0];
    const int zero = graph.constant(node.inputs[2])->values<uint8_t>()[0];
    const double scale = double{step} * std::max(zero, UINT8_MAX - zero) / INT8_MAX;
    node.inputs[1] = graph.add_constant("scale", scalar_tensor(DType::kFloat32, scale));
    node.inputs[2] = graph.add_constant("zero", scalar_tensor(DType::kInt8, 0));
    if (node.op == "QuantizeLinear") graph[node.outputs[0]].type.dtype = DType::kInt8;
  }
  graph.compact();
  return graph;
}

}  // namespace

Lowered lower_to_float16(const Graph& graph, const PrecisionJob& job) {
  const std::vector<Layer> layers = find_layers(graph, job.timing.samples.back());
  const std::vector<const Graph*> graphs = graphs_in(graph);
  std::vector<std::string_view> obstacles;
  obstacles.reserve(layers.size());
  for (const Layer& layer : layers) {
    const Graph& part = *graphs[layer.graph];
    obstacles.push_back(obstacle_to_float16(part, part.nodes[layer.node]));
  }
  const auto write = [&](const Assignment& assignment) {
    return computed_in_float16(graph, layers, assignment);
  };
  return lower_accepted(layers, obstacles, Precision::kHalfWeights, job, write);
}

Lowered lower_to_symmetric_int8(const Graph& graph, const PrecisionJob& job) {
  const std::vector<Layer> layers = find_layers(graph, job.timing.samples.back());
  Quantized quantized = quantize(graph, layers, job);
  for (Feed& feed : quantized.feeds) {
    if (feed.grid || !feed.seen || !feed.divisors.empty()) continue;
    const std::vector<double> importance(feed.seen->channels.size(), 1);
    feed.grid = choose_grid(*feed.seen, importance, job.method);
  }
  std::vector<std::string_view> obstacles;
  for (size_t i = 0; i < layers.size(); ++i) {
    std::string_view& obstacle = obstacles.emplace_back(quantized.layers[i].obstacle);
    if (obstacle.empty() && !quantized.is_static(i)) obstacle = "no fixed range suits its input";
  }
  Variants variants(graph, layers, &quantized);
  const auto write = [&](const Assignment& assignment) {
    return centred(variants.write(assignment));
  };
  Lowered result = lower_accepted(layers, obstacles, Precision::kInt8, job, write);
  result.evened_inputs = quantized.evened_feeds;
  return result;
}

}  // namespace burnish
