// A report as one page.
#include <algorithm>
#include <cmath>

#include "base/format.h"
#include "optimize/page.h"
#include "optimize/report_view.h"
#include "optimize/words.h"

namespace burnish {
namespace {

struct Fall {
  std::string name;
  double from_ms;
  double to_ms;
  Tone tone;
};

// Each step has its own race, at whatever speed the machine had then, so only its ratio carries
// over. That does not hold for one of several parts, whose step gives its milliseconds instead.
std::vector<Fall> falls_of(const Report& report) {
  constexpr double kWorthABar = 0.005;
  const Timing& overall = report.overall;
  std::vector<Fall> falls = {{"Baseline", 0, overall.before_ms, Tone::kQuiet}};
  double level = overall.before_ms;
  for (const StepReport& step : report.optimizations) {
    if (step.status != StepStatus::kEffective || !step.timing) continue;
    const Timing& timing = *step.timing;
    const double next = report.framework.parts.size() > 1
                            ? std::max(0.0, level - timing.before_ms + timing.after_ms)
                            : level / timing.speedup();
    falls.push_back({step.name, level, next, Tone::kGood});
    level = next;
  }
  if (std::abs(level - overall.after_ms) > kWorthABar * overall.before_ms) {
    falls.push_back({"Other steps, and noise", level, overall.after_ms, Tone::kQuiet});
  }
  falls.push_back({"Optimized", 0, overall.after_ms, Tone::kBold});
  return falls;
}

std::string waterfall(const Report& report) {
  const std::vector<Fall> falls = falls_of(report);
  const double longest = std::ranges::max(falls, {}, &Fall::to_ms).to_ms;
  if (longest <= 0) return "";
  std::string html = "<div class=\"waterfall\">\n";
  for (const Fall& fall : falls) {
    const double length = std::abs(fall.to_ms - fall.from_ms);
    const std::string_view sign = fall.from_ms == 0           ? ""
                                  : fall.to_ms < fall.from_ms ? "\u2212"
                                                              : "+";
    html += cat(
        "<div>{}</div><div><div class=\"bar {}\" style=\"margin-left: {:.2f}%; width: {:.2f}%\">"
        "</div></div><div class=\"r\">{}{}</div>\n",
        escaped(fall.name), class_of(fall.tone), 100 * std::min(fall.from_ms, fall.to_ms) / longest,
        100 * length / longest, sign, milliseconds(length));
  }
  return html + "</div>\n";
}

Table job_table(const Report& report) {
  const UserConfig& config = report.config;
  Table table = {.alignment = "ll"};
  const auto add = [&](const std::string& label, const std::string& text) {
    if (!text.empty()) table.rows.push_back({{label, text}});
  };
  add("Source", report.source.path);
  add("Written by", report.source.producer);
  add("Level", cat("{}, on {}", config.level, config.device));
  add("Budget", cat("{:g} s", config.budget));
  add("Cut at inputs", join(config.inputs, ", "));
  add("Cut at outputs", join(config.outputs, ", "));
  add("Disabled", join(config.disabled_passes, ", "));
  add("Machine", report.hardware.machine);
  add("Burnish", cat("{}, built with {}", report.version, report.compiler));
  return table;
}

}  // namespace

std::string Report::to_html() const {
  std::string html = section("Gains by step", waterfall(*this));
  html += section("Summary", fact_table(*this));
  html += section("Steps", step_table(*this, false));
  html += section("Shapes", shape_table(*this));
  html += section("Accuracy", accuracy_table(*this));
  html += section("Precision", layer_table(*this));
  html += section("Tuned operators", operator_table(*this));
  html += section("Job", job_table(*this));
  return page("Burnish report: " + title_of(source), headline(*this), byline(*this), html);
}

}  // namespace burnish
