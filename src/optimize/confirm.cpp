#include "optimize/confirm.h"

namespace burnish {
namespace {

void measure_overall(Build& baseline, Build& result, const std::vector<Tensors>& samples,
                     RaceRules rules, Progress& progress, Report& report) {
  const auto count = static_cast<double>(samples.size());
  rules.seconds /= count;
  report.overall = {};
  report.shapes.clear();
  for (const Tensors& sample : samples) {
    const Timing timing = compare_speed(baseline, result, {&sample, 1}, rules, progress);
    report.shapes.push_back({describe_inputs(result.recipe().graph, sample), timing});
    report.overall.before_ms += timing.before_ms / count;
    report.overall.after_ms += timing.after_ms / count;
  }
  // The largest shape has the most weight in the mean.
  report.overall.significant = report.shapes.back().timing.significant;
}

}  // namespace

void revert_all(const std::string& why, Report& report) {
  for (StepReport& step : report.optimizations) {
    if (step.changes == 0 || step.status == StepStatus::kReverted) continue;
    step.status = StepStatus::kReverted;
    step.why = "with all the steps applied, " + why;
    step.operators.clear();
  }
  for (OutputError& output : report.accuracy.outputs) output = {output.name};
  if (auto& metric = report.accuracy.metric) metric->result = metric->lossless;
  for (ShapeReport& shape : report.shapes) {
    shape.timing = {shape.timing.before_ms, shape.timing.before_ms};
  }
  report.overall = {report.overall.before_ms, report.overall.before_ms};
}

std::unique_ptr<Build> confirm(Guard& guard, const Recipe& baseline, const RaceRules& rules,
                               Progress& progress, Report& report) {
  std::unique_ptr<Build> result = guard.release();
  report.accuracy = guard.accuracy();
  result->rest();
  auto original = std::make_unique<Build>(baseline, result->threads(), progress);

  const auto measures_slower = [&] {
    measure_overall(*original, *result, guard.test_set().timed, rules, progress, report);
    return is_clearly_slower(report.overall);
  };
  bool slower = measures_slower();
  if (slower) slower = measures_slower();  // One race can be unlucky.

  const std::string fault = slower ? "the model was slower" : describe_breach(report.accuracy);
  if (fault.empty()) return result;
  revert_all(fault, report);
  result.reset();
  return original;
}

}  // namespace burnish
