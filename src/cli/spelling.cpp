#include "cli/spelling.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "base/format.h"

namespace burnish::cli {
namespace {

size_t edit_distance(const std::string& a, const std::string& b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (letter == b[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::vector<std::string> as_meant(int argc, const char* const* argv) {
  std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
  if (!words.empty() && words[0] == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  const char* home = std::getenv("HOME");
  for (std::string& word : words) {
    if (word == "--" || !home) break;
    const size_t sign = word.find('=');
    if (word.starts_with("--") && sign != word.npos && word.substr(sign).starts_with("=~/")) {
      word.replace(sign + 1, 1, home);
    }
  }
  return words;
}

std::string describe_unknown(const std::string& kind, const std::string& word,
                             const std::vector<std::string>& known) {
  std::string text = cat("there is no {} '{}'", kind, word);
  const auto distance = [&](const std::string& name) { return edit_distance(word, name); };
  const auto nearest = std::ranges::min_element(known, {}, distance);
  if (nearest != known.end() && distance(*nearest) <= std::min<size_t>(2, word.size() / 2)) {
    text += cat("; did you mean '{}'?", *nearest);
  }
  return text;
}

}  // namespace burnish::cli
