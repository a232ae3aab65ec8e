// The memory that a model will hold once it is saved, loaded and run.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "burnish/report.h"
#include "optimize/samples.h"
#include "runtime/program.h"

namespace burnish {

// Measures the versions of a model that one job tries.
class FootprintMeter {
 public:
  // `for_device`, the weights are counted as the plain kernels pack them: like Arm's and unlike
  // some of x86's, those keep all bytes as bytes.
  explicit FootprintMeter(bool for_device) : for_device_(for_device) {}

  // Runs it once, on the job's `largest` sample.
  PeakMemory measure(const std::shared_ptr<const Program>& program, const Tensors& largest);

 private:
  int64_t held_weight_bytes(const Program& program);
  int64_t packed_on_device(const Site& here, const Schedule& schedule);

  bool for_device_;
  // By kernel and tactic. Only packing tells, and the versions have most of their kernels in
  // common.
  std::map<std::string, int64_t> device_bytes_;
};

}  // namespace burnish
