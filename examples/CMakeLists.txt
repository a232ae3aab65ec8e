# Built against an installed Burnish:
#
#   cmake -S examples -B build/examples -DCMAKE_PREFIX_PATH=PREFIX
#   cmake --build build/examples
cmake_minimum_required(VERSION 3.25)
project(burnish_examples LANGUAGES C CXX)

find_package(burnish REQUIRED)

add_executable(optimize_model optimize_model.cpp)
target_link_libraries(optimize_model PRIVATE burnish::burnish)

add_executable(run_model run_model.c)
target_link_libraries(run_model PRIVATE burnish::runtime)

add_executable(custom_operator custom_operator.cpp)
target_link_libraries(custom_operator PRIVATE burnish::burnish)
