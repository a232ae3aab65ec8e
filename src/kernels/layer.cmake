# Vector code is compiled for AVX-512, AVX2 or NEON, and plain C++: see simd/simd.h.
target_compile_definitions(${layer} PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")

# These loops are left to the compiler, which vectorizes them only at -O3.
set_source_files_properties(${folder}/typed.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
