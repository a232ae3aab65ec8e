// What a job tells its user as it goes: a percentage that never falls, notes and warnings.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "burnish/optimize.h"

namespace burnish {

class Progress {
 public:
  explicit Progress(const Options& options)
      : callback_(options.progress), notice_(options.notice) {}

  // Starts a phase that runs from where the last one ended to `until` percent.
  void begin(std::string_view phase, double until);
  // The same for the first of `phases` equal ones, of which the last ends at `until`.
  void begin_share(std::string_view phase, double until, size_t phases);
  // Reports the fraction of the phase that is done. Each call is a chance for the user to stop.
  void advance(double fraction = 0);
  void finish();

  void tell(std::string_view note);
  // Says nothing twice.
  void warn(const std::string& warning);
  const std::vector<std::string>& warnings() const { return warnings_; }

  // For work whose failure is the user's to see, such as a call of their code.
  template <class Work>
  auto stop_on_error(const Work& work) {
    try {
      return work();
    } catch (...) {
      stopped_ = true;
      throw;
    }
  }
  // Whether that or a callback has thrown. Its exception must not be taken for a step's failure.
  bool stopped() const { return stopped_; }

 private:
  ProgressCallback callback_;
  NoticeCallback notice_;
  std::vector<std::string> warnings_;
  std::string phase_;
  double from_ = 0;
  double until_ = 0;
  int percent_ = 0;
  bool stopped_ = false;
};

}  // namespace burnish
