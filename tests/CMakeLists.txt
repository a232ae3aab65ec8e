find_package(GTest REQUIRED)

add_custom_target(tests)

# burnish_test(FOLDER LIBRARY...) builds tests/FOLDER as one program, test_FOLDER.
function(burnish_test folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(test_${folder} ${sources})
  target_include_directories(test_${folder} PRIVATE .)
  target_link_libraries(test_${folder} PRIVATE burnish_test_support ${ARGN} GTest::gmock_main)
  # Test bodies are long and cold: optimizing them costs far more than it saves.
  target_compile_options(test_${folder} PRIVATE -O0)
  add_dependencies(tests test_${folder})
  add_test(NAME ${folder} COMMAND test_${folder})
endfunction()

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(burnish_test_support STATIC ${support})
target_include_directories(burnish_test_support PRIVATE .)
target_link_libraries(burnish_test_support PUBLIC burnish_layer_ops)

# The kernels' tests and micro-benchmarks expand from the same cases.
file(GLOB cases CONFIGURE_DEPENDS kernels/cases/*.cpp)
add_library(burnish_kernel_cases STATIC ${cases})
target_include_directories(burnish_kernel_cases PUBLIC . kernels)
target_link_libraries(burnish_kernel_cases PUBLIC burnish_test_support burnish_layer_kernels)

if(NOT CMAKE_CROSSCOMPILING)
  find_package(benchmark REQUIRED)
  add_executable(bench_kernels ${PROJECT_SOURCE_DIR}/bench/kernels.cpp)
  target_link_libraries(bench_kernels PRIVATE burnish_kernel_cases benchmark::benchmark)
  add_executable(bench_call ${PROJECT_SOURCE_DIR}/bench/call.cpp)
  target_include_directories(bench_call PRIVATE .)
  target_link_libraries(bench_call PRIVATE burnish_layer_runtime benchmark::benchmark)

  add_executable(bench_splits ${PROJECT_SOURCE_DIR}/bench/splits.cpp)
  set(pool_run _ZN7burnish10ThreadPool3runEliPFvPKvliES2_)
  target_compile_definitions(bench_splits PRIVATE THREAD_POOL_RUN="${pool_run}")
  target_link_options(bench_splits PRIVATE -Wl,--wrap=${pool_run})
  target_link_libraries(bench_splits PRIVATE burnish_layer_runtime burnish_layer_formats)
endif()

burnish_test(base burnish_layer_base)
burnish_test(ir burnish_layer_ir)
burnish_test(ops burnish_layer_ops)
burnish_test(formats burnish_layer_formats PkgConfig::libzip)
set_source_files_properties(formats/operators_page_test.cpp formats/tensorflow_test.cpp PROPERTIES
  COMPILE_DEFINITIONS OPERATORS_PAGE="${PROJECT_SOURCE_DIR}/docs/operators.md")
burnish_test(passes burnish_layer_passes)
target_compile_definitions(test_passes PRIVATE CASES="${CMAKE_CURRENT_SOURCE_DIR}/passes/cases")
burnish_test(kernels burnish_kernel_cases)
burnish_test(runtime burnish_layer_runtime)
burnish_test(tune burnish_layer_tune SQLite::SQLite3)
burnish_test(threads burnish_layer_tune burnish_kernel_cases)
burnish_test(precision burnish_layer_precision)
burnish_test(gpu burnish_layer_optimize)
# Where ./dev has put ONNX Runtime.
set_tests_properties(gpu PROPERTIES ENVIRONMENT VIRTUAL_ENV=${PROJECT_SOURCE_DIR}/.venv)
burnish_test(optimize burnish_layer_optimize)
burnish_test(profile burnish_layer_profile)
burnish_test(service burnish_layer_service)

add_executable(run_offline deployed/run_offline.cpp)
target_link_libraries(run_offline PRIVATE burnish::runtime)

if(CMAKE_CROSSCOMPILING)
  # Only the narrow kernels have another way for a core that lacks the dot products.
  add_test(NAME kernels_without_dot COMMAND test_kernels --gtest_filter=*/narrow)
  set_tests_properties(kernels_without_dot PROPERTIES ENVIRONMENT QEMU_CPU=cortex-a53)
else()
  add_subdirectory(fuzz)
endif()
