# Vector code is compiled for AVX-512, AVX2 or NEON, and plain C++: see simd/simd.h.
target_compile_definitions(${layer} PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")

# These loops are left to the compiler, which vectorizes them only at -O3.
set_source_files_properties(${folder}/typed.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

# Highway marks its NEON functions as needing the crypto extension, and GCC then refuses to inline
# them into implicit constructors. No such instruction is used, and many devices lack them.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  target_compile_options(${layer} PRIVATE -march=armv8-a+crypto)
  # Scheduling before registers are allocated hoists loads until a full tile spills its sums.
  set_source_files_properties(${folder}/simd/tile.cpp ${folder}/simd/narrow_tile.cpp PROPERTIES
    COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
endif()
