#pragma once

namespace burnish {

// Measures the float32 multiply-add rate of `threads` threads, for a fraction of a second. No
// kernel that does all its multiplications can be faster.
double measure_peak_gflops(int threads);

}  // namespace burnish
