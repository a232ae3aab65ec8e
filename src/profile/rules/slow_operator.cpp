// A kernel that takes much of the time, far below both of the machine's limits, on a shape that
// explains why. A shape that is merely large is no fault.
#include <algorithm>
#include <map>
#include <optional>

#include "base/format.h"
#include "optimize/words.h"
#include "profile/rules.h"

namespace burnish {
namespace {

constexpr double kDominantShare = 0.3;
constexpr double kFarBelowLimit = 0.15;
// A shorter call is mostly the fixed cost of any.
constexpr double kLeastMsPerCall = 0.05;
// Sizes below the first leave most of a vector empty. From the second, there are many of them.
constexpr int64_t kNarrow = 8;
constexpr int64_t kMany = 256;

struct Fault {
  std::string text;
  std::string_view before;
  std::string_view after;
};

using Diagnose = std::optional<Fault> (*)(const Node&, const Workload&);

std::optional<Fault> tiny_matrices(const Node& node, const Workload& workload) {
  const Shape& result = workload.outputs[0].shape;
  if (node.op != "MatMul" || result.size() < 3) return std::nullopt;
  const int64_t rows = result[result.size() - 2];
  const int64_t columns = result.back();
  const int64_t depth = workload.inputs[0].shape.back();
  const int64_t count = element_count(result) / (rows * columns);
  if (count < kMany || std::min({rows, columns, depth}) >= kNarrow) {
    return std::nullopt;
  }
  return Fault{
      cat("It makes {} separate products of only {}x{} by {}x{}. Put the batch on the last "
          "axis, and multiply and sum along the short ones.",
          count, rows, depth, depth, columns),
      "y = a @ b  # [n, 3, 3] each", "y = (a[:, :, None] * b[None]).sum(1)  # [3, 3, n] each"};
}

std::optional<Fault> narrow_groups(const Node& node, const Workload& workload) {
  if (!node.op.ends_with("Conv")) return std::nullopt;
  const int64_t groups = node.attributes.get<int64_t>("group", 1);
  const int64_t channels = workload.outputs[0].shape.back();
  // A depthwise layer fills its vectors across groups.
  const int64_t width = groups == channels ? channels : channels / groups;
  if (width >= kNarrow) return std::nullopt;
  return Fault{cat("It computes only {} at a time. Use wider groups, or move some of the batch or "
                   "of the pixels into the channels.",
                   count_of(width, "output channel")),
               "y = F.conv2d(x, w)  # x is [n, 1, h, w]",
               "y = F.conv2d(x.view(1, n, h, w), w.expand(n, 1, k, k), groups=n)"};
}

std::optional<Fault> short_rows(const Node& node, const Workload& workload) {
  if (node.op == "Transpose" || (node.op.starts_with("cpu.") && node.op != "cpu.Dense"))
    return std::nullopt;
  for (const auto* operands : {&workload.inputs, &workload.outputs}) {
    Shape shape = operands->empty() ? Shape() : operands->front().shape;
    std::erase(shape, 1);
    if (shape.size() < 2 || shape.back() >= kNarrow) continue;
    const int64_t rows = element_count(shape) / shape.back();
    if (rows < kMany) continue;
    return Fault{
        cat("It has {} rows of only {} elements, too few to fill a vector. Store the data "
            "with a long axis last, from where it is made: a transpose alone moves nothing.",
            rows, shape.back()),
        "y = f(x, dim=1)  # x is [n, 3]", "y = f(x, dim=0)  # x is [3, n]"};
  }
  return std::nullopt;
}

std::optional<Fault> huge_window(const Node& node, const Workload& /*workload*/) {
  const Ints window = node.attributes.get<Ints>("kernel_shape", {});
  const int64_t taps = element_count(window);
  if (!node.op.ends_with("Pool") || taps < kNarrow * kNarrow || std::ranges::max(window) == taps) {
    return std::nullopt;
  }
  return Fault{cat("Each result looks at {} elements. Pool along one axis at a time.", taps),
               "y = F.max_pool2d(x, k, stride=1)",
               "y = F.max_pool2d(F.max_pool2d(x, (k, 1), 1), (1, k), 1)"};
}

std::optional<Fault> one_long_row(const Node& node, const Workload& workload) {
  if (node.op != "TopK") return std::nullopt;
  const int64_t kept = element_count(workload.outputs[0].shape);
  const int64_t size = element_count(workload.inputs[0].shape);
  const Shape& shape = workload.inputs[0].shape;
  if (size < kMany * kMany || std::ranges::max(shape) != size) return std::nullopt;
  return Fault{cat("It orders {} of a single row of {} elements, on one thread. Ask for fewer, or "
                   "take the best of several rows first.",
                   kept, size),
               "y = x.topk(k).values", "y = x.view(8, -1).topk(k).values.flatten().topk(k).values"};
}

constexpr Diagnose kDiagnoses[] = {tiny_matrices, narrow_groups, huge_window, one_long_row,
                                   short_rows};

// `group` has the kernels that do the same at one line, the dearest first.
std::optional<Finding> examine(const Evidence& evidence, const std::vector<size_t>& group) {
  const std::vector<KernelProfile>& kernels = evidence.profile.kernels;
  const KernelProfile& first = kernels[group[0]];
  const auto& [site, workload] = evidence.sites[group[0]];
  const double efficiency = evidence.profile.limits.share_of(first);
  if (efficiency > kFarBelowLimit ||
      first.ms < kLeastMsPerCall * static_cast<double>(first.calls)) {
    return std::nullopt;
  }
  Finding finding;
  for (const size_t i : group) {
    finding.add(kernels[i].origins);
    finding.cost_ms += kernels[i].ms;
  }
  if (evidence.share(finding.cost_ms) < kDominantShare) return std::nullopt;
  for (const Diagnose diagnose : kDiagnoses) {
    const std::optional<Fault> fault = diagnose(site->node, workload);
    if (!fault) continue;
    finding.message = cat("{} on {} takes {} of the time, at {} of this machine's limit. {}",
                          first.op, first.shapes, percent(evidence.share(finding.cost_ms)),
                          percent(efficiency), fault->text);
    // It may be Burnish that put the channels last.
    if (diagnose == short_rows && workload.inputs[0].shape.size() > 2) {
      finding.message += offer_plain_layout(evidence);
    }
    finding.before = fault->before;
    finding.after = fault->after;
    return finding;
  }
  return std::nullopt;
}

}  // namespace

Findings slow_operator(const Evidence& evidence) {
  const std::vector<KernelProfile>& kernels = evidence.profile.kernels;
  std::map<std::string, std::vector<size_t>> groups;
  for (size_t i = 0; i < kernels.size(); ++i) {
    if (kernels[i].is_reference() || evidence.sites[i].workload.outputs.empty()) continue;
    const SourceLine line = kernels[i].origins[0].line();
    groups[cat("{} {} {}:{}", kernels[i].op, kernels[i].shapes, line.file, line.line)].push_back(i);
  }
  Findings findings;
  for (auto& [key, group] : groups) {
    std::ranges::stable_sort(group, std::greater(), [&](size_t i) { return kernels[i].ms; });
    if (auto finding = examine(evidence, group)) findings.push_back(std::move(*finding));
  }
  return merged_by_repair(std::move(findings));
}

}  // namespace burnish
