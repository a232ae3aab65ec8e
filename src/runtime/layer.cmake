set(schema ${PROJECT_SOURCE_DIR}/src/runtime/offline_model.fbs)
set(generated ${PROJECT_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${generated}/offline_model_generated.h
  COMMAND ${BURNISH_FLATC} --cpp --scoped-enums -o ${generated} ${schema}
  DEPENDS ${schema}
  VERBATIM)
target_sources(${layer} PRIVATE ${generated}/offline_model_generated.h)
target_include_directories(${layer} SYSTEM PRIVATE ${generated})

# Packed weights are good only for the code that packed them. No version is raised by hand, so none
# can be forgotten.
set(patterns ir/* ops/* kernels/* lower/*)
list(TRANSFORM patterns PREPEND ${PROJECT_SOURCE_DIR}/src/)
file(GLOB_RECURSE packers CONFIGURE_DEPENDS ${patterns})
add_custom_command(
  OUTPUT ${generated}/packing_version.txt
  COMMAND ${CMAKE_COMMAND} "-DINPUTS=${packers}" -DOUTPUT=${generated}/packing_version.txt
          -P ${PROJECT_SOURCE_DIR}/cmake/Digest.cmake
  DEPENDS ${packers}
  VERBATIM)
burnish_embed(${layer} packing_version ${generated}/packing_version.txt)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties(${folder}/checksum_avx2.cpp PROPERTIES COMPILE_OPTIONS -mavx2)
endif()
