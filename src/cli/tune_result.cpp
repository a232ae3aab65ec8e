#include "cli/tune_result.h"

#include <chrono>
#include <ctime>
#include <nlohmann/json.hpp>

#include "base/format.h"
#include "optimize/words.h"

namespace burnish::cli {
namespace {

using OrderedJson = nlohmann::ordered_json;

// As AOE counts: twice as fast is 100%.
std::string improvement(double before, double after) {
  return cat("{:.2f}%", after > 0 ? 100 * (before / after - 1) : 0.0);
}

bool gained(const StepReport& step) { return step.status == StepStatus::kEffective && step.timing; }

OrderedJson encode_operator(const OperatorReport& op) {
  const OrderedJson schedule = {{"performance_before_tune(us)", op.before_ms * 1e3},
                                {"performance_after_tune(us)", op.after_ms * 1e3},
                                {"performance_improvement", improvement(op.before_ms, op.after_ms)},
                                {"update_mode", op.bank}};
  return {{"op_name", op.name},
          {"op_type", op.op},
          {"tune_performance", OrderedJson::object({{"Schedule", schedule}})}};
}

OrderedJson encode_stage(const Report& report, const StepReport& step) {
  const Timing unchanged = {report.overall.after_ms, report.overall.after_ms};
  const Timing timing = gained(step) ? *step.timing : unchanged;
  const BankUse bank = step.bank.value_or(BankUse());
  OrderedJson modified = OrderedJson::array();
  for (const OperatorReport& op : step.operators) {
    if (op.bank != "hit") modified.push_back(encode_operator(op));
  }
  return {{"model_baseline_performance(ms)", timing.before_ms},
          {"model_result_performance(ms)", timing.after_ms},
          {"model_performance_improvement", improvement(timing.before_ms, timing.after_ms)},
          {"repo_summary",
           {{"repo_add_num", bank.added},
            {"repo_hit_num", bank.hits},
            {"repo_update_num", bank.updated},
            {"total_num", bank.added + bank.hits + bank.updated}}},
          {"repo_modified_operators", modified}};
}

}  // namespace

std::string timestamp() {
  using std::chrono::system_clock;
  const system_clock::time_point now = system_clock::now();
  const std::time_t seconds = system_clock::to_time_t(now);
  std::tm local = {};
  char text[32] = {};
  std::strftime(text, sizeof text, "%Y%m%d%H%M%S", localtime_r(&seconds, &local));
  return cat("{}{:03}", std::string(text),
             now.time_since_epoch() / std::chrono::milliseconds(1) % 1000);
}

std::string result_json(const Report& report, const StepReport& step, const std::string& name,
                        const std::string& id) {
  const OrderedJson entry = {{"basic", {{"tuning_name", name}, {"tuning_time(s)", report.seconds}}},
                             {"OPAT", encode_stage(report, step)}};
  OrderedJson file;
  file["report_" + id] = OrderedJson::array({entry});
  return file.dump(2, ' ', true, OrderedJson::error_handler_t::replace) + "\n";
}

std::string closing_lines(const StepReport& step, const std::string& name) {
  const std::string outcome =
      gained(step)
          ? "Performance improved by " + improvement(step.timing->before_ms, step.timing->after_ms)
          : "No performance improvement: nothing improved beyond noise.";
  return cat("{} process finished.\n{}\n", visible(name), outcome);
}

}  // namespace burnish::cli
