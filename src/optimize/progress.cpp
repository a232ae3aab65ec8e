#include "optimize/progress.h"

#include <algorithm>
#include <utility>

namespace burnish {

void Progress::begin(std::string_view phase, double until) {
  phase_ = phase;
  from_ = std::exchange(until_, std::max(until, until_));
  advance();
}

void Progress::begin_share(std::string_view phase, double until, size_t phases) {
  begin(phase, until_ + (until - until_) / static_cast<double>(phases));
}

void Progress::advance(double fraction) {
  const double reached = from_ + (until_ - from_) * std::clamp(fraction, 0.0, 1.0);
  percent_ = std::max(percent_, static_cast<int>(reached));
  if (callback_) stop_on_error([&] { callback_(percent_, phase_); });
}

void Progress::tell(std::string_view note) {
  if (notice_) stop_on_error([&] { notice_(Notice::kNote, note); });
}

void Progress::warn(const std::string& warning) {
  if (std::ranges::find(warnings_, warning) != warnings_.end()) return;
  warnings_.push_back(warning);
  if (notice_) stop_on_error([&] { notice_(Notice::kWarning, warning); });
}

void Progress::finish() {
  until_ = 100;
  begin("done", 100);
}

}  // namespace burnish
