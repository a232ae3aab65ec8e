// A file may rightly ask for all the memory or work that a limit allows, which to a fuzzer looks
// like a fault. So its build has lower limits.
#pragma once

#include <cstdint>

namespace burnish {

#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
constexpr bool kIsFuzzing = true;
#else
constexpr bool kIsFuzzing = false;
#endif

constexpr int64_t work_limit(int64_t limit) { return kIsFuzzing ? limit / 100 : limit; }

}  // namespace burnish
