#pragma once

#include <cstdint>

namespace burnish {

// Measures the float32 multiply-add rate of `threads` threads, for a fraction of a second. No
// kernel that does all its multiplications can be faster.
double measure_peak_gflops(int threads);

// The same for the gigabytes a second that they read and write, copying within about `bytes` of
// memory. That size decides which cache sets the limit, if any.
double measure_peak_gbps(int threads, int64_t bytes);

}  // namespace burnish
