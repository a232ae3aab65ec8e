# Finds every dependency first, so that one message names all that are missing.

set(burnish_missing "")

macro(burnish_need_header header package)
  string(MAKE_C_IDENTIFIER "BURNISH_INCLUDE_${package}" variable)
  find_path(${variable} ${header})
  if(${variable})
    include_directories(SYSTEM ${${variable}})
  else()
    list(APPEND burnish_missing ${package})
  endif()
endmacro()

burnish_need_header(hwy/highway.h libhwy-dev)
burnish_need_header(protozero/pbf_reader.hpp libprotozero-dev)
burnish_need_header(flatbuffers/flatbuffers.h libflatbuffers-dev)
burnish_need_header(xxhash.h libxxhash-dev)
burnish_need_header(CLI/CLI.hpp libcli11-dev)
burnish_need_header(nlohmann/json.hpp nlohmann-json3-dev)
burnish_need_header(fmt/core.h libfmt-dev)
burnish_need_header(boost/beast/http/parser.hpp libboost1.81-dev)
if(BURNISH_TESTS)
  burnish_need_header(gtest/gtest.h libgtest-dev)
  burnish_need_header(gmock/gmock.h libgmock-dev)
  burnish_need_header(benchmark/benchmark.h libbenchmark-dev)
endif()

find_program(BURNISH_FLATC flatc)
if(NOT BURNISH_FLATC)
  list(APPEND burnish_missing flatbuffers-compiler)
endif()

# Debian's CMake package for libzip insists on tools that are not installed with it.
find_package(PkgConfig)
if(PkgConfig_FOUND)
  pkg_check_modules(libzip IMPORTED_TARGET libzip)
else()
  list(APPEND burnish_missing pkg-config)
endif()
if(NOT libzip_FOUND)
  list(APPEND burnish_missing libzip-dev)
endif()

find_package(SQLite3 QUIET)
if(NOT SQLite3_FOUND)
  list(APPEND burnish_missing libsqlite3-dev)
endif()

if(burnish_missing)
  list(JOIN burnish_missing " " packages)
  message(FATAL_ERROR "Some dependencies are missing. On Debian or Ubuntu, run:\n"
                      "  sudo apt-get install ${packages}\n")
endif()

find_package(Threads REQUIRED)
