#include "optimize/context.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/cpu.h"
#include "base/format.h"
#include "burnish/version.h"
#include "ir/walk.h"
#include "ir/weights.h"
#include "ops/custom.h"
#include "optimize/source.h"
#include "optimize/words.h"
#include "tune/bank.h"

namespace burnish {
namespace {

#ifdef __clang__
constexpr std::string_view kCompiler = "clang " __clang_version__;
#else
constexpr std::string_view kCompiler = "gcc " __VERSION__;
#endif

constexpr double kNotableShare = 0.02;
constexpr double kNotableSeconds = 1e-4;

// The lesser of two times for each step, so that one hiccup raises no alarm.
std::vector<StepRecord> steady_trace(Session& session, const Tensors& sample) {
  std::vector<StepRecord> steps = session.trace(sample);
  const std::vector<StepRecord> again = session.trace(sample);
  for (size_t i = 0; i < std::min(steps.size(), again.size()); ++i) {
    steps[i].seconds = std::min(steps[i].seconds, again[i].seconds);
  }
  return steps;
}

}  // namespace

Hardware describe_hardware(int threads) {
  return {.cpu = this_cpu().brand,
          .isa = std::string(to_string(active_isa())),
          .machine = machine_key(),
          .cores = usable_cores(),
          .threads = threads};
}

void describe_job(Report& report, const Options& options, const Program& result) {
  report.version = BURNISH_VERSION;
  report.compiler = kCompiler;
  report.hardware = describe_hardware(result.threads());
  report.config = {.level = std::string(to_string(options.level)),
                   .device = std::string(to_string(options.device)),
                   .inputs = options.inputs,
                   .outputs = options.outputs,
                   .disabled_passes = options.disabled_passes,
                   .bank = Bank::locate(options.bank),
                   .max_error = report.accuracy.budget,
                   .budget = options.budget,
                   .threads = result.threads()};
  report.optimized_nodes = count_nodes(result.graph());
  report.optimized_weight_bytes = weight_bytes(result.graph());
}

std::vector<std::string> find_slow_references(Session& session, const Tensors& sample) {
  struct Cost {
    std::set<int> nodes;
    double seconds = 0;
  };
  std::map<std::string, Cost> costs;
  double total = 0;
  for (const StepRecord& step : steady_trace(session, sample)) {
    total += step.seconds;
    if (step.tactic != "reference") continue;
    Cost& cost = costs[session.program().site(step.node).node.op];
    cost.nodes.insert(step.node);
    cost.seconds += step.seconds;
  }

  std::vector<std::string> warnings;
  for (const auto& [op, cost] : costs) {
    if (find_custom_op(op)) continue;
    if (cost.seconds < std::max(kNotableSeconds, kNotableShare * total)) continue;
    const Site& first = session.program().site(*cost.nodes.begin());
    warnings.push_back(cat(
        "{:.0f}% of the time goes to {} with no fast kernel, first {}", 100 * cost.seconds / total,
        count_of(std::ssize(cost.nodes), op + " node"), describe(first.graph, first.node)));
  }
  return warnings;
}

}  // namespace burnish
