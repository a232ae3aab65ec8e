// A report as one page, with no script and nothing to fetch.
#include <algorithm>

#include "base/format.h"
#include "optimize/report_view.h"
#include "optimize/words.h"

namespace burnish {
namespace {

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root { color-scheme: light dark; --good: #1a7f37; --bad: #9a6700; --quiet: #656d76; }
@media (prefers-color-scheme: dark) { :root { --good: #3fb950; --bad: #d29922; --quiet: #9198a1; } }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.5rem; margin-bottom: 0; overflow-wrap: anywhere; }
h2 { font-size: 1.1rem; margin: 2rem 0 .5rem; }
section { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; }
th, td { padding: .3rem .6rem; text-align: left; vertical-align: top; border-top: 1px solid #8884; }
.r { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
.good { color: var(--good); }
.bad { color: var(--bad); }
.quiet { color: var(--quiet); }
.bar { height: 1.2rem; margin: .3rem 0; border-radius: 3px; background: currentColor; }
</style>
)";

// In the order of Tone.
constexpr std::string_view kToneClasses[] = {"plain", "good", "quiet", "bad"};

std::string escaped(std::string_view text) {
  constexpr std::string_view kMarkup = "&<>\"'";
  std::string result;
  for (const char letter : visible(text)) {
    const bool is_markup = kMarkup.find(letter) != std::string_view::npos;
    result += is_markup ? cat("&#{};", static_cast<int>(letter)) : std::string(1, letter);
  }
  return result;
}

std::string cells(std::string_view tag, const std::vector<std::string>& texts,
                  std::string_view alignment) {
  std::string html;
  for (size_t i = 0; i < texts.size(); ++i) {
    html += cat("<{0} class=\"{1}\">{2}</{0}>", tag, alignment[i], escaped(texts[i]));
  }
  return html;
}

std::string section(std::string_view title, const Table& table) {
  if (table.rows.empty()) return "";
  std::string html = cat("<h2>{}</h2>\n<section><table>\n", title);
  if (!table.header.empty())
    html += cat("<tr>{}</tr>\n", cells("th", table.header, table.alignment));
  for (const Table::Row& row : table.rows) {
    html += cat("<tr class=\"{}\">{}</tr>\n", kToneClasses[static_cast<size_t>(row.tone)],
                cells("td", row.cells, table.alignment));
  }
  return html + "</table></section>\n";
}

std::string bars(const Timing& timing) {
  const double longest = std::max(timing.before_ms, timing.after_ms);
  if (longest <= 0) return "";
  const auto bar = [&](std::string_view label, std::string_view tone, double ms) {
    return cat("<div>{}, {}<div class=\"bar {}\" style=\"width: {:.1f}%\"></div></div>\n", label,
               milliseconds(ms), tone, 100 * ms / longest);
  };
  return bar("Baseline", "quiet", timing.before_ms) + bar("Optimized", "good", timing.after_ms);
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
  std::string html(kHead);
  html += cat("<title>Burnish report: {}</title>\n</head>\n<body>\n", escaped(title_of(source)));
  html += cat("<h1>{}</h1>\n<p class=\"quiet\">{}</p>\n", escaped(headline(*this)),
              escaped(byline(*this)));
  html += bars(overall);
  html += section("Summary", fact_table(*this));
  html += section("Steps", step_table(*this, false));
  html += section("Shapes", shape_table(*this));
  html += section("Accuracy", accuracy_table(*this));
  html += section("Precision", layer_table(*this));
  html += section("Tuned operators", operator_table(*this));
  html += section("Job", job_table(*this));
  return html + "</body>\n</html>\n";
}

}  // namespace burnish
