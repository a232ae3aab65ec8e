cmake_minimum_required(VERSION 3.25)

file(STRINGS include/burnish/version.h version REGEX "define BURNISH_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/burnish/version.h)

project(burnish VERSION ${version} LANGUAGES C CXX
        DESCRIPTION "A model optimizer and inference engine")

option(BURNISH_TESTS "Build the tests and micro-benchmarks" OFF)
option(BURNISH_PYTHON "Build the Python module" OFF)
option(BURNISH_GPU "Build the GPU back end, if ONNX Runtime's header can be had" ON)
option(BURNISH_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(BURNISH_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
option(BURNISH_FUZZ "Link the fuzz targets with libFuzzer, which needs Clang" OFF)
option(BURNISH_WERROR "Treat warnings as errors" OFF)

include(GNUInstallDirs)
include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)

# A folder may include only the folders that it names here, and theirs.
burnish_layer(base)
burnish_layer(ir USES base)
burnish_layer(ops USES ir)
burnish_layer(kernels USES ops)
burnish_layer(lower USES kernels)
burnish_layer(runtime USES lower)
burnish_layer(formats USES ops)
burnish_layer(passes USES ops)
burnish_layer(tune USES runtime passes)
burnish_layer(precision USES tune)
burnish_layer(gpu USES runtime formats)
burnish_layer(optimize USES precision formats gpu)
burnish_layer(profile USES optimize)
burnish_layer(service USES optimize)

include(cmake/Products.cmake)

if(BURNISH_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
