// A profile for a terminal. The advice comes last, where the eye is when the output stops.
#include <algorithm>

#include "base/format.h"
#include "optimize/words.h"
#include "profile/profile_view.h"

namespace burnish {
namespace {

constexpr size_t kMostKernels = 10;
constexpr size_t kMostTotals = 6;
constexpr size_t kMostAdvice = 10;
constexpr size_t kLineWidth = 100;
constexpr std::string_view kIndent = "     ";

std::string wrapped(std::string_view text) {
  constexpr size_t kRoom = kLineWidth - kIndent.size();
  std::string lines;
  while (!text.empty()) {
    size_t end = text.size() <= kRoom ? text.size() : text.rfind(' ', kRoom);
    if (end == 0 || end == text.npos) end = std::min(text.find(' ', 1), text.size());
    lines += cat("{}{}\n", kIndent, text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return lines;
}

std::string marked(std::string_view code, char sign, Tone tone, bool color) {
  std::string lines;
  while (!code.empty()) {
    const std::string_view line = code.substr(0, code.find('\n'));
    lines += cat("{}{}\n", kIndent, paint(cat("{} {}", sign, visible(line)), tone, color));
    code.remove_prefix(std::min(line.size() + 1, code.size()));
  }
  return lines;
}

std::string describe(const Advice& advice, size_t number, bool color) {
  std::string text = cat("\n{:>3}. {} at {}\n", number, paint(title_of(advice), Tone::kBold, color),
                         visible(place_of(advice)));
  if (advice.where.text != advice.before)
    text += marked(advice.where.text, '>', Tone::kQuiet, color);
  return text + wrapped(visible(advice.message)) + marked(advice.before, '-', Tone::kBad, color) +
         marked(advice.after, '+', Tone::kGood, color);
}

}  // namespace

std::string Profile::to_text(bool color) const {
  std::string text = paint(visible(headline(*this)), Tone::kBold, color) + "\n";
  text += paint(visible(byline(*this)), Tone::kQuiet, color) + "\n";
  for (const Table& table :
       {kernel_table(*this, kMostKernels, false), type_table(*this, kMostTotals),
        module_table(*this, kMostTotals), line_table(*this, kMostTotals), fact_table(*this)}) {
    text += lay_out(table, color);
  }
  if (!hardware.gpu.empty()) return text;  // No rule was asked.
  text += advice.empty() ? "\nNo advice: no rule found anything to change.\n" : "\nAdvice\n";
  for (size_t i = 0; i < std::min(advice.size(), kMostAdvice); ++i) {
    text += describe(advice[i], i + 1, color);
  }
  if (advice.size() > kMostAdvice) {
    text += cat("\nThe JSON and the page have {} more.\n", advice.size() - kMostAdvice);
  }
  return text;
}

}  // namespace burnish
