// A profile as one page.
#include <algorithm>
#include <map>
#include <utility>

#include "base/format.h"
#include "optimize/page.h"
#include "optimize/report_view.h"
#include "optimize/words.h"
#include "profile/charts.h"
#include "profile/profile_view.h"
#include "profile/source_code.h"

namespace burnish {
namespace {

constexpr size_t kMostKernelRows = 500;
constexpr size_t kMostTotalRows = 25;

// The id of a line's row in the annotated source. Empty if it has none.
std::string anchor_of(const Profile& profile, const std::string& path, int line) {
  const auto file = profile.excerpts.find(path);
  if (file == profile.excerpts.end() || !file->second.contains(line)) return "";
  return cat("f{}-{}", std::distance(profile.excerpts.begin(), file), line);
}

std::string advice_cards(const Profile& profile) {
  if (profile.advice.empty()) return "<p>No rule found anything to change.</p>";
  std::string html;
  for (const Advice& advice : profile.advice) {
    std::string place = escaped(place_of(advice));
    const std::string anchor = anchor_of(profile, advice.where.file, advice.where.line);
    if (!anchor.empty()) place = cat("<a href=\"#{}\">{}</a>", anchor, place);
    html += cat(
        "<article class=\"{}\">\n<h3>{}</h3>\n<p class=\"quiet\">{} &nbsp; <code>{}</code></p>\n"
        "<p>{}</p>\n<div class=\"change\"><pre class=\"before\">{}</pre>"
        "<pre class=\"after\">{}</pre></div>\n</article>\n",
        advice.is_fixed ? "fixed" : "open", escaped(title_of(advice)), place,
        escaped(advice.where.text), escaped(advice.message), escaped(advice.before),
        escaped(advice.after));
  }
  return html;
}

std::string annotated_file(const Profile& profile, const std::string& path) {
  std::map<int, const LineTotal*> totals;
  for (const LineTotal& total : profile.lines) {
    if (total.where.file == path) totals[total.where.line] = &total;
  }
  const double whole = profile.kernel_ms();
  std::string html =
      cat("<h3>{}</h3>\n<table class=\"source\">\n<tr><th class=\"r\">Own</th>"
          "<th class=\"r\">With calls</th><th class=\"r\">Line</th><th></th><th></th></tr>\n",
          escaped(path));
  int previous = 0;
  for (const auto& [line, text] : profile.excerpts.at(path)) {
    const LineTotal total = totals.contains(line) ? *totals[line] : LineTotal();
    std::vector<std::string> rules;
    for (const Advice& advice : profile.advice) {
      if (same_line(advice.where, {path, line})) rules.push_back(advice.rule);
    }
    const bool follows = std::exchange(previous, line) == line - 1;
    const double heat = total.ms > 0 ? 0.05 + 0.5 * total.ms / whole : 0;
    html +=
        cat("<tr id=\"{}\" class=\"{}\" style=\"background: rgba(230, 159, 0, {:.3f})\">"
            "<td class=\"r\">{}</td><td class=\"r quiet\">{}</td><td class=\"r quiet\">{}</td>"
            "<td><code>{}</code></td><td class=\"r bad bold\">{}</td></tr>\n",
            anchor_of(profile, path, line), follows ? "next" : "gap", heat,
            total.ms > 0 ? milliseconds(total.ms) : "",
            total.with_calls_ms > total.ms ? milliseconds(total.with_calls_ms) : "", line,
            escaped(text), join(rules, ", "));
  }
  return html + "</table>\n";
}

// The user's own files come before those of libraries.
std::string annotated_source(const Profile& profile) {
  std::string own;
  std::string libraries;
  for (const auto& [path, lines] : profile.excerpts) {
    (is_library_file(path) ? libraries : own) += annotated_file(profile, path);
  }
  return own + libraries;
}

}  // namespace

std::string Profile::to_html() const {
  std::string html = section("Advice", advice_cards(*this));
  html += section("Timeline", timeline_chart(*this));
  html += section("Roofline", roofline_chart(*this));
  html += section("Source", annotated_source(*this));
  html += section("Summary", fact_table(*this));
  html += section("Operator types", type_table(*this, kMostTotalRows));
  html += section("Modules", module_table(*this, kMostTotalRows));
  html += section("Lines", line_table(*this, kMostTotalRows));
  html += section("Kernels", kernel_table(*this, kMostKernelRows, true));
  return page("Burnish profile: " + title_of(source), headline(*this), byline(*this), html);
}

}  // namespace burnish
