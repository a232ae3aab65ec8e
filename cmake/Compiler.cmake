if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Most of a source's time goes to the headers and templates that its neighbours use too.
option(CMAKE_UNITY_BUILD "Compile each target's sources in batches" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 10 CACHE STRING "Sources in a batch, or 0 for the whole target")

# The hot loops are vectorized by hand, so -O3 would only lengthen the build.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_FLAGS_SANITIZE "-Og -g1 -D_GLIBCXX_ASSERTIONS")

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare -Wno-psabi
                    -ffunction-sections -fdata-sections)
add_link_options(-Wl,--gc-sections)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 raises these falsely inside std::string, std::variant and the AVX-512 headers.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized)
  # It takes a source in a batch for a header.
  add_compile_options(-Wno-subobject-linkage)
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # So that plain code rounds, and reads a char, as it does on x86. Kernels fuse explicitly.
  add_compile_options(-ffp-contract=off -fsigned-char)
endif()
if(BURNISH_WERROR)
  add_compile_options(-Werror)
endif()
if(BURNISH_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
  # AddressSanitizer catches the bad accesses that these would, and they double the build's time.
  add_compile_options(-fno-sanitize=null,vptr,pointer-overflow,object-size)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    add_compile_options(--param=asan-instrumentation-with-call-threshold=0)
  endif()
endif()
if(BURNISH_SANITIZE_THREADS)
  add_compile_options(-fsanitize=thread)
  add_link_options(-fsanitize=thread)
endif()
if(BURNISH_FUZZ)
  # UBSAN_OPTIONS says whether to stop, so that one run can list many faults.
  add_compile_options(-fsanitize=fuzzer-no-link -fsanitize-recover=undefined)
  add_compile_definitions(FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
endif()
if(BURNISH_SANITIZE_THREADS OR BURNISH_FUZZ)
  # The plain kernels build fastest, and the sanitizers see their every access.
  add_compile_definitions(HWY_COMPILE_ONLY_SCALAR)
endif()

find_program(BURNISH_CCACHE ccache)
if(BURNISH_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Relative paths let checkouts in different folders share one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${BURNISH_CCACHE})
endif()
