find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_DIR OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT nanobind_DIR)
  message(FATAL_ERROR "nanobind is missing. Run:\n  ${Python_EXECUTABLE} -m pip install nanobind\n")
endif()
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(burnish_python NB_DOMAIN burnish NB_SUPPRESS_WARNINGS
                    bindings/module.cpp bindings/optimize.cpp bindings/runtime.cpp)
target_link_libraries(burnish_python PRIVATE burnish_layer_profile)
# The module's copy of Burnish must not mix with a libburnish that the process has loaded.
target_link_options(burnish_python PRIVATE LINKER:--exclude-libs,ALL)

# The build tree gets a package that can be imported, with links to the sources.
set(package ${CMAKE_CURRENT_BINARY_DIR}/burnish)
set_target_properties(burnish_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS burnish/*.py burnish/*.pyi burnish/py.typed burnish/_exporter)
foreach(source ${sources})
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()
# As in pyproject.toml, so that torch.compile finds the backend.
file(WRITE ${package}.egg-info/PKG-INFO "Name: burnish\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${package}.egg-info/entry_points.txt
     "[torch_dynamo_backends]\nburnish = burnish._backend:compile_graph\n")

if(SKBUILD)
  install(TARGETS burnish_python DESTINATION .)
endif()
