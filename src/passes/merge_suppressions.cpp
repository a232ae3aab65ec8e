// Runs the non-maximum suppressions of all classes, images or pyramid levels as one parallel
// operator. TensorFlow's detectors have a node for each class, too small to share among threads.
//
//   a = NonMaxSuppression(p, s, k)
//   x = Gather(p, a)                  =>   a, b = GroupedNonMaxSuppression(p, s, k, _, _, q, t, k)
//   b = NonMaxSuppression(q, t, k)         x = Gather(p, a)
//
// A node's wave is the number of suppressions that it has to wait for, one after the other. Those
// of one wave cannot depend on each other, so they are joined, behind the wave's other nodes.
#include <algorithm>
#include <utility>

#include "ops/infer.h"
#include "ops/rules.h"
#include "ops/suppression.h"
#include "passes/passes.h"

namespace burnish {
namespace {

struct Wave {
  std::vector<size_t> others;
  // By their center_point_box.
  std::vector<size_t> suppressions[2];
};

std::vector<Wave> find_waves(const Graph& graph) {
  std::vector<Wave> waves(1);
  std::vector<size_t> ready(graph.values.size());
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    size_t wave = 0;
    for (const ValueId id : node.inputs) {
      if (id != kNoValue) wave = std::max(wave, ready[id]);
    }
    if (node.op == "NonMaxSuppression") {
      const int centered = read_flag(node.attributes, "center_point_box") ? 1 : 0;
      waves[wave].suppressions[centered].push_back(index);
      if (++wave == waves.size()) waves.emplace_back();
    } else {
      waves[wave].others.push_back(index);
    }
    for (const ValueId id : node.outputs) {
      if (id != kNoValue) ready[id] = wave;
    }
  }
  return waves;
}

bool can_join(const std::vector<size_t>& members) {
  return members.size() > 1 && members.size() <= kMaxSuppressions;
}

Node joined(const std::vector<Node>& nodes, const std::vector<size_t>& members) {
  Node group = {.op = std::string(kGroupedSuppression), .attributes = nodes[members[0]].attributes};
  for (const size_t index : members) {
    const Node& member = nodes[index];
    group.inputs.resize(kSuppressionInputs * group.outputs.size(), kNoValue);
    group.inputs.insert(group.inputs.end(), member.inputs.begin(), member.inputs.end());
    group.outputs.push_back(member.outputs[0]);
    group.merge_origins(member);
  }
  return group;
}

}  // namespace

int merge_suppressions(Graph& graph) {
  const std::vector<Wave> waves = find_waves(graph);
  int merged = 0;
  for (const Wave& wave : waves) {
    for (const std::vector<size_t>& members : wave.suppressions) {
      if (can_join(members)) merged += static_cast<int>(members.size());
    }
  }
  if (merged == 0) return 0;

  std::vector<Node> nodes = std::exchange(graph.nodes, {});
  const auto keep = [&](size_t index) { graph.nodes.push_back(std::move(nodes[index])); };
  for (const Wave& wave : waves) {
    std::ranges::for_each(wave.others, keep);
    for (const std::vector<size_t>& members : wave.suppressions) {
      if (can_join(members)) {
        graph.nodes.push_back(joined(nodes, members));
      } else {
        std::ranges::for_each(members, keep);
      }
    }
  }
  infer_types(graph);
  return merged;
}

}  // namespace burnish
