// Tables, and how a terminal shows them. page.h does the same for a browser.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace burnish {

enum class Tone : uint8_t { kPlain, kGood, kQuiet, kBad, kBold };

struct Table {
  struct Row {
    std::vector<std::string> cells;
    Tone tone = Tone::kPlain;
  };

  std::vector<std::string> header;  // May be empty.
  // A letter for each column: 'l' for words, 'r' for numbers.
  std::string alignment;
  std::vector<Row> rows;
};

std::string paint(const std::string& text, Tone tone, bool color);
// Starts with a blank line, unless there are no rows. Cells are made safe to show.
std::string lay_out(Table table, bool color);

}  // namespace burnish
