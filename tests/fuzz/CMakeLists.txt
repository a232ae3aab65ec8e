set(targets caffe offline onnx shapes tensorflow tensors)

add_library(burnish_fuzz_support STATIC harness.cpp mutate.cpp ../formats/protos.cpp)
target_include_directories(burnish_fuzz_support PUBLIC ..)
target_link_libraries(burnish_fuzz_support PUBLIC burnish_test_support burnish_layer_formats)

foreach(name ${targets})
  if(BURNISH_FUZZ)
    add_executable(fuzz_${name} ${name}.cpp)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    # Compiled but not linked, so that it keeps up with the code that it calls.
    add_library(fuzz_${name} OBJECT ${name}.cpp)
    target_compile_options(fuzz_${name} PRIVATE -O0)
  endif()
  target_link_libraries(fuzz_${name} PRIVATE burnish_fuzz_support)
endforeach()

if(BURNISH_FUZZ)
  # Only the product's branches should guide the search.
  target_compile_options(burnish_fuzz_support PRIVATE -fno-sanitize=all)
else()
  target_compile_options(burnish_fuzz_support PRIVATE -O0)
endif()

target_link_libraries(fuzz_offline PRIVATE burnish_layer_runtime)
target_include_directories(fuzz_offline SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)
