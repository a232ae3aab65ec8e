// Convolutions and pools work channels-last. Whatever needs the plain order between them costs a
// conversion, and often another one back.
#include <algorithm>

#include "base/format.h"
#include "ops/lowered.h"
#include "optimize/measure.h"
#include "optimize/words.h"
#include "profile/rules.h"

namespace burnish {
namespace {

constexpr double kLargeShare = 0.15;
constexpr double kLeastMs = 0.01;

bool works_channels_last(const KernelSite& kernel) {
  const std::string& op = kernel.site->node.op;
  return is_lowered(op) && (op.ends_with("Conv") || op.ends_with("Pool") || op.ends_with("Block"));
}

bool is_written_out(const NodeOrigin& node) {
  return node.op == "Transpose" || node.op == "Permute";
}

// Whether its origin is a node that needs the plain order, rather than a layer or an end of the
// model.
bool is_forced(const Site& site) {
  const Node& node = site.node;
  const bool enters = std::ranges::count(site.graph.inputs, node.inputs[0]) > 0;
  const bool leaves = std::ranges::count(site.graph.outputs, node.outputs[0], &Output::value) > 0;
  const auto is_layer = [&](const Node& reader) {
    return reader.input(0) == node.outputs[0] && is_lowered(reader.op) && reader.op != "cpu.Dense";
  };
  return !enters && !leaves && std::ranges::none_of(site.graph.nodes, is_layer);
}

bool has_own_layouts(const Evidence& evidence) {
  return evidence.race_plain_layout && std::ranges::any_of(evidence.sites, works_channels_last);
}

// Whether the user wrote it, rather than an exporter that spelled a layer with it.
bool is_written_reshape(const NodeOrigin& node) {
  const std::string text = node.line().text;
  const auto is_in_text = [&](const char* word) { return text.find(word) != text.npos; };
  return (node.op == "Reshape" || node.op == "Flatten") &&
         (text.empty() || is_in_text("reshape") || is_in_text("view") || is_in_text("flatten"));
}

}  // namespace

std::string offer_plain_layout(const Evidence& evidence) {
  if (!has_own_layouts(evidence)) return "";
  const Timing timing = evidence.race_plain_layout();
  return cat(" --layout plain turns automatic layouts off, {}: {} against {}.",
             is_faster(timing) ? "and is faster here" : "but gains nothing here",
             milliseconds(timing.after_ms), milliseconds(timing.before_ms));
}

Findings layout_conversion(const Evidence& evidence) {
  if (!has_own_layouts(evidence)) return {};
  const std::vector<KernelProfile>& kernels = evidence.profile.kernels;
  Finding finding;
  std::vector<size_t> conversions;
  for (size_t i = 0; i < kernels.size(); ++i) {
    // A matrix has no channels.
    if (kernels[i].op != "Transpose" || evidence.sites[i].workload.inputs[0].shape.size() < 3)
      continue;
    conversions.push_back(i);
    finding.cost_ms += kernels[i].ms;
  }
  if (evidence.share(finding.cost_ms) < kLargeShare || finding.cost_ms < kLeastMs) return {};

  std::ranges::stable_sort(conversions, std::greater(), [&](size_t i) { return kernels[i].ms; });
  const auto culprit = std::ranges::find_if(conversions, [&](size_t i) {
    return is_written_out(kernels[i].origins[0]) || is_forced(*evidence.sites[i].site);
  });
  const bool is_inside = culprit != conversions.end();
  if (is_inside) std::iter_swap(conversions.begin(), culprit);
  for (const size_t i : conversions) finding.add(kernels[i].origins);

  finding.message = cat("{} of the time goes to {} between the plain layout and channels-last, ",
                        percent(evidence.share(finding.cost_ms)),
                        count_of(std::ssize(conversions), "conversion"));
  const NodeOrigin& node = finding.nodes[0];
  if (is_written_out(node)) {
    finding.message += cat(
        "forced above all by {} '{}', which leaves the axes in an order that what follows cannot "
        "read. Keep one order, and reorder the weights of the next layer instead.",
        node.op, node.name);
    finding.before = "y = F.conv2d(x.transpose(2, 3), w).transpose(2, 3)";
    finding.after = "y = F.conv2d(x, w.transpose(2, 3))";
  } else if (is_inside && !is_written_reshape(node)) {
    finding.message +=
        cat("forced above all by {} '{}', which needs the plain order. Use that step less often "
            "between "
            "convolutions, or put one in its place that works along the channels or element by "
            "element.",
            node.op, node.name);
    finding.before = "y = conv2(step(conv1(step(conv0(x)))))";
    finding.after = "y = step(conv2(conv1(conv0(x))))  # if the model allows";
  } else if (is_inside) {
    finding.message += cat(
        "forced above all by {} '{}', which needs the plain order. Write that step on the tensor's "
        "own axes, without flattening them.",
        node.op, node.name);
    finding.before = "flat = x.reshape(n, -1)\ny = (flat - flat.mean(1, True)).view(x.shape)";
    finding.after = "y = x - x.mean((1, 2, 3), True)";
  } else {
    finding.message +=
        "forced by the model's inputs and outputs, whose channels come first. Take and give them "
        "channels-last: the permutes then cost nothing.";
    finding.before = "y = layers(x)";
    finding.after = "y = layers(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)";
  }
  finding.message += offer_plain_layout(evidence);
  return {finding};
}

}  // namespace burnish
