#include "optimize/page.h"

#include "base/format.h"
#include "optimize/words.h"

namespace burnish {
namespace {

// Browsers are told to run and fetch nothing, in case a name should ever slip past escaped().
constexpr std::string_view kPageHead = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root { color-scheme: light dark; --good: #1a7f37; --bad: #9a6700; --quiet: #656d76; }
@media (prefers-color-scheme: dark) { :root { --good: #3fb950; --bad: #d29922; --quiet: #9198a1; } }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 68rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.5rem; margin-bottom: 0; overflow-wrap: anywhere; }
h2 { font-size: 1.1rem; margin: 2rem 0 .5rem; }
h3 { font-size: 1rem; margin: .8rem 0 .3rem; overflow-wrap: anywhere; }
p { margin: .3rem 0; overflow-wrap: anywhere; }
section { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; font-size: 14px; }
th, td { padding: .3rem .6rem; text-align: left; vertical-align: top; border-top: 1px solid #8884; }
code, pre { font: 13px/1.5 ui-monospace, monospace; }
.r { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
.good { color: var(--good); }
.bad { color: var(--bad); }
.quiet { color: var(--quiet); }
.bold { font-weight: 600; }

.waterfall { display: grid; grid-template-columns: auto minmax(8rem, 1fr) auto; gap: 0 1rem; }
.bar { height: 1rem; min-width: 1px; margin: .25rem 0; border-radius: 2px; background: currentColor; }

article { border-left: 3px solid var(--bad); padding: 0 0 .1rem 1rem; margin: 1rem 0; }
article.fixed { border-color: var(--good); }
.change { display: flex; flex-wrap: wrap; gap: .5rem; }
.change pre { flex: 1 1 20rem; margin: 0; padding: .4rem .6rem; white-space: pre-wrap; }
.before { background: #f851491f; }
.after { background: #3fb9501f; }
.change pre::before { display: block; font-family: system-ui, sans-serif; color: var(--quiet); }
.before::before { content: "Before"; }
.after::before { content: "After"; }

.source td { border: 0; padding: 0 .6rem; }
.source td.r { width: 1%; }
.source code { white-space: pre-wrap; overflow-wrap: anywhere; }
.source tr.gap td { border-top: 1px dashed #8886; }
.source tr:target { outline: 2px solid var(--bad); outline-offset: -2px; }
a { color: inherit; }

svg { display: block; width: 100%; min-width: 40rem; font-size: 12px; fill: currentColor; }
svg line { stroke: #8884; }
svg .roof { fill: none; stroke: currentColor; stroke-width: 1.5; }
svg circle { fill-opacity: .65; }
svg rect:hover, svg circle:hover { stroke: currentColor; stroke-width: 1.5; }
.legend span { margin-right: 1rem; white-space: nowrap; }
</style>
)";

// In the order of Tone.
constexpr std::string_view kToneClasses[] = {"plain", "good", "quiet", "bad", "bold"};

std::string cells(std::string_view tag, const std::vector<std::string>& texts,
                  std::string_view alignment) {
  std::string html;
  for (size_t i = 0; i < texts.size(); ++i) {
    html += cat("<{0} class=\"{1}\">{2}</{0}>", tag, alignment[i], escaped(texts[i]));
  }
  return html;
}

}  // namespace

std::string escaped(std::string_view text) {
  constexpr std::string_view kMarkup = "&<>\"'";
  std::string result;
  for (const char letter : visible_lines(text)) {
    const bool is_markup = kMarkup.find(letter) != std::string_view::npos;
    result += is_markup ? cat("&#{};", static_cast<int>(letter)) : std::string(1, letter);
  }
  return result;
}

std::string_view class_of(Tone tone) { return kToneClasses[static_cast<size_t>(tone)]; }

std::string section(std::string_view title, const std::string& html) {
  return html.empty() ? "" : cat("<h2>{}</h2>\n<section>{}</section>\n", escaped(title), html);
}

std::string section(std::string_view title, const Table& table) {
  if (table.rows.empty()) return "";
  std::string html = "<table>\n";
  if (!table.header.empty())
    html += cat("<tr>{}</tr>\n", cells("th", table.header, table.alignment));
  for (const Table::Row& row : table.rows) {
    html += cat("<tr class=\"{}\">{}</tr>\n", class_of(row.tone),
                cells("td", row.cells, table.alignment));
  }
  return section(title, html + "</table>");
}

std::string page(std::string_view title, std::string_view headline, std::string_view byline,
                 const std::string& body) {
  return cat(
      "{}<title>{}</title>\n</head>\n<body>\n<h1>{}</h1>\n<p class=\"quiet\">{}</p>\n{}</body>\n"
      "</html>\n",
      kPageHead, escaped(title), escaped(headline), escaped(byline), body);
}

}  // namespace burnish
