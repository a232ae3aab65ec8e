// A job's progress, as a percentage that never falls.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "burnish/optimize.h"

namespace burnish {

class Progress {
 public:
  explicit Progress(ProgressCallback callback) : callback_(std::move(callback)) {}

  // Starts a phase that runs from where the last one ended to `until` percent.
  void begin(std::string_view phase, double until);
  // The same for the first of `phases` equal ones, of which the last ends at `until`.
  void begin_share(std::string_view phase, double until, size_t phases);
  // Reports the fraction of the phase that is done. Each call is a chance for the user to stop.
  void advance(double fraction = 0);
  void finish();

  // Whether the callback has thrown. Its exception must not be taken for a step's failure.
  bool stopped() const { return stopped_; }

 private:
  ProgressCallback callback_;
  std::string phase_;
  double from_ = 0;
  double until_ = 0;
  int percent_ = 0;
  bool stopped_ = false;
};

}  // namespace burnish
