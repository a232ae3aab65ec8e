#include "optimize/table.h"

#include <algorithm>

#include "base/format.h"
#include "optimize/words.h"

namespace burnish {
namespace {

// In the order of Tone.
constexpr std::string_view kToneCodes[] = {"", "32", "2", "33", "1"};

size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

std::string paint(const std::string& text, Tone tone, bool color) {
  const std::string_view code = kToneCodes[static_cast<size_t>(tone)];
  return color && !code.empty() ? cat("\x1b[{}m{}\x1b[0m", code, text) : text;
}

std::string lay_out(Table table, bool color) {
  if (table.rows.empty()) return "";
  if (!table.header.empty()) table.rows.insert(table.rows.begin(), {table.header});
  std::vector<size_t> widths(table.alignment.size());
  for (Table::Row& row : table.rows) {
    for (size_t i = 0; i < widths.size(); ++i) {
      row.cells[i] = visible(row.cells[i]);
      widths[i] = std::max(widths[i], width_of(row.cells[i]));
    }
  }

  std::string text = "\n";
  for (const Table::Row& row : table.rows) {
    std::string line;
    for (size_t i = 0; i < widths.size(); ++i) {
      const std::string padding(widths[i] - width_of(row.cells[i]), ' ');
      line += "  " + (table.alignment[i] == 'r' ? padding + row.cells[i] : row.cells[i] + padding);
    }
    line.erase(line.find_last_not_of(' ') + 1);
    text += paint(line, row.tone, color) + "\n";
  }
  return text;
}

}  // namespace burnish
