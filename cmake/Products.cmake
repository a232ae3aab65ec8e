# What users install: the shared libraries, the command and the Python module.

include(CMakePackageConfigHelpers)

# burnish_shared_library(TARGET EXPORTED_NAME LAYER...) gathers layers into a shared library.
#
# libburnish is a superset of libburnish_runtime rather than a user of it, since it needs the
# runtime's internals, which stay hidden. A program links one of them, and so has one thread pool.
# If a process loads both, each still calls only its own code.
function(burnish_shared_library target exported_name)
  add_library(${target} SHARED)
  add_library(burnish::${exported_name} ALIAS ${target})
  foreach(name ${ARGN})
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:burnish_layer_${name}>)
    target_link_libraries(${target} PRIVATE burnish_layer_${name})
  endforeach()

  set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${exports},-Bsymbolic-functions,--no-undefined,--as-needed
    # The pool's threads outlive any model, so their code must outlive dlclose().
    LINKER:-z,nodelete)
  target_include_directories(${target} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_compile_features(${target} INTERFACE cxx_std_20)
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${exported_name}
    LINKER_LANGUAGE CXX
    LINK_DEPENDS ${exports}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  # A wheel cannot hold the links that go with a versioned name.
  if(NOT SKBUILD)
    set_target_properties(${target} PROPERTIES
      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  endif()
  install(TARGETS ${target} EXPORT burnish)
endfunction()

set(runtime_layers base ir ops kernels lower runtime)
burnish_shared_library(burnish_runtime runtime ${runtime_layers})
burnish_shared_library(burnish burnish ${runtime_layers}
                       formats passes tune precision gpu optimize profile)

# The command links the layers statically, so that it runs from wherever it is copied.
file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
list(FILTER cli_sources EXCLUDE REGEX tune_result.cpp)
add_executable(burnish_cli ${cli_sources})
# As for the report, the JSON library takes longer to optimize than it will ever run.
file(GLOB json_sources CONFIGURE_DEPENDS src/cli/service/*.cpp)
add_library(burnish_cli_json OBJECT src/cli/tune_result.cpp ${json_sources})
target_compile_options(burnish_cli_json PRIVATE -O0)
target_include_directories(burnish_cli_json PUBLIC src)
target_link_libraries(burnish_cli_json PUBLIC burnish_layer_profile burnish_layer_service)
target_link_libraries(burnish_cli PRIVATE burnish_cli_json)
set_target_properties(burnish_cli PROPERTIES OUTPUT_NAME burnish)
if(SKBUILD)
  install(TARGETS burnish_cli DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  install(TARGETS burnish_cli)
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/burnish)
install(DIRECTORY include/burnish TYPE INCLUDE)
install(EXPORT burnish NAMESPACE burnish:: FILE burnish-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(burnish-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/burnish-config-version.cmake DESTINATION ${package_folder})

if(BURNISH_PYTHON)
  add_subdirectory(python)
endif()
