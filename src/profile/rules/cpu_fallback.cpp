// An operator that has no fast kernel for its types or attributes runs on the plain reference.
#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/format.h"
#include "ir/elements.h"
#include "lower/binding.h"
#include "lower/lower.h"
#include "ops/custom.h"
#include "ops/infer.h"
#include "ops/op.h"
#include "optimize/words.h"
#include "profile/alone.h"
#include "profile/rules.h"

namespace burnish {
namespace {

constexpr double kLeastFallbackShare = 0.02;
constexpr double kLeastFallbackMs = 0.005;

struct Form {
  std::string_view op;
  std::string_view change;
  std::string_view before;
  std::string_view after;
};

constexpr Form kForms[] = {
    {"Cast", "Keep to float32, int64, int32, uint8 and bool, among which it has one.",
     "x = load().double()", "x = load().float()  # where the data is made"},
    {"CumSum", "Along an axis of a few hundred elements, multiply by a triangle of ones instead.",
     "y = x.cumsum(-1)", "y = x @ torch.ones(n, n).triu()"},
    {"ReduceProd", "For positive numbers, add their logarithms instead.", "y = x.prod(-1)",
     "y = x.log().sum(-1).exp()"},
    {"MaxPool", "Without its indices it has one.",
     "y, where = F.max_pool2d(x, 2, return_indices=True)", "y = F.max_pool2d(x, 2)"},
    {"OneHot", "Compare with a range instead, or look the rows up.", "y = F.one_hot(i, n)",
     "y = i[..., None] == torch.arange(n)"},
    {"DFT", "For short frames, multiply by a table of sines and cosines instead.",
     "y = torch.fft.rfft(frames)", "y = frames @ basis"},
    {"Det", "For small matrices, write the formula out.", "y = torch.det(m)",
     "y = m[..., 0, 0] * m[..., 1, 1] - m[..., 0, 1] * m[..., 1, 0]"},
};
constexpr Form kAnyForm = {
    "", "Write it with products, reductions and elementwise operators, or do it outside the model.",
    "y = rare_operator(x)", "y = common_operators(x)"};

// Whether the node would have kernels with float32 in the place of `dtype`.
bool is_fast_in_float32(const Site& site, DType dtype) {
  if (dtype == DType::kFloat32 || dtype == DType::kBool || site.node.op == "Cast") return false;
  try {
    Graph graph = isolate(site.graph, site.node);
    const Node& node = graph.nodes[0];
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!node.has_input(i) || op_of(node).is_shape_input(i)) continue;
      Value& value = graph[node.inputs[i]];
      if (value.type.dtype != dtype) continue;
      value.type = {DType::kFloat32, value.type.shape};
      if (value.constant) value.constant = converted(*value.constant, DType::kFloat32);
    }
    infer_types(graph);
    const Schedule defaults;
    Decider decider(defaults);
    const Graph lowered = lower(graph, decider);
    return std::ranges::all_of(lowered.nodes, [&](const Node& part) {
      return op_of(part).kind == OpKind::kView ||
             !eligible_tactics({lowered, part, site.isa}, defaults).empty();
    });
  } catch (const Error&) {
    return false;
  }
}

// The Casts and Transposes that feed the node, or that it feeds.
bool is_copy_for(const Site& copy, const Site& site) {
  if (&copy.graph != &site.graph || (copy.node.op != "Cast" && copy.node.op != "Transpose")) {
    return false;
  }
  return std::ranges::count(site.node.inputs, copy.node.outputs[0]) > 0 ||
         std::ranges::count(site.node.outputs, copy.node.inputs[0]) > 0;
}

bool serves_fallback(const Evidence& evidence, const Site& copy) {
  for (size_t i = 0; i < evidence.sites.size(); ++i) {
    const KernelProfile& kernel = evidence.profile.kernels[i];
    if (kernel.is_reference() && kernel.op != "Cast" &&
        is_copy_for(copy, *evidence.sites[i].site)) {
      return true;
    }
  }
  return false;
}

Finding describe(const Evidence& evidence, const std::vector<size_t>& group) {
  const std::vector<KernelProfile>& kernels = evidence.profile.kernels;
  Finding finding;
  for (const size_t i : group) {
    finding.add(kernels[i].origins);
    finding.cost_ms += kernels[i].ms;
  }
  const Site& site = *evidence.sites[group[0]].site;
  const KernelProfile& first = kernels[group[0]];
  finding.message =
      cat("{} on {} has no fast kernel, so it runs on Burnish's reference code and takes {} of the "
          "time",
          first.op, first.shapes, percent(evidence.share(finding.cost_ms)));

  std::vector<std::string> copies;
  double copy_ms = 0;
  for (size_t i = 0; i < kernels.size(); ++i) {
    const auto serves = [&](size_t own) {
      return is_copy_for(*evidence.sites[i].site, *evidence.sites[own].site);
    };
    if (std::ranges::none_of(group, serves) || std::ranges::count(group, i) > 0) continue;
    copies.push_back(kernels[i].op);
    copy_ms += kernels[i].ms;
    finding.add(kernels[i].origins);
  }
  finding.cost_ms += copy_ms;
  finding.message += copies.empty()
                         ? ". It causes no copies. "
                         : cat(". The {} around it, for its type or layout, {} {} more. ",
                               copies.size() == 1 ? "copy" : cat("{} copies", copies.size()),
                               copies.size() == 1 ? "takes" : "take", milliseconds(copy_ms));

  const DType dtype = site.node.has_input(0) ? site.input(0).dtype : DType::kFloat32;
  if (is_fast_in_float32(site, dtype)) {
    finding.message += "In float32 it has one: use that type, if its precision will do.";
    finding.before = cat("y = f(x.to(torch.{}))", dtype);
    finding.after = "y = f(x.float())";
    return finding;
  }
  const Form* known = std::ranges::find(kForms, site.node.op, &Form::op);
  const Form& form = known == std::end(kForms) ? kAnyForm : *known;
  finding.message += form.change;
  finding.before = form.before;
  finding.after = form.after;
  return finding;
}

}  // namespace

Findings cpu_fallback(const Evidence& evidence) {
  const std::vector<KernelProfile>& kernels = evidence.profile.kernels;
  std::map<std::string, std::vector<size_t>> groups;
  for (size_t i = 0; i < kernels.size(); ++i) {
    const Site& site = *evidence.sites[i].site;
    // A custom operator's evaluation is its kernel.
    if (!kernels[i].is_reference() || find_custom_op(site.node.op)) continue;
    // A copy is charged to the operator that it serves.
    if (site.node.op == "Cast" && serves_fallback(evidence, site)) continue;
    const SourceLine line = kernels[i].origins[0].line();
    groups[cat("{} {}:{}", site.node.op, line.file, line.line)].push_back(i);
  }

  Findings findings;
  for (auto& [key, group] : groups) {
    std::ranges::stable_sort(group, std::greater(), [&](size_t i) { return kernels[i].ms; });
    double ms = 0;
    for (const size_t i : group) ms += kernels[i].ms;
    if (evidence.share(ms) >= kLeastFallbackShare && ms >= kLeastFallbackMs) {
      findings.push_back(describe(evidence, group));
    }
  }
  return findings;
}

}  // namespace burnish
