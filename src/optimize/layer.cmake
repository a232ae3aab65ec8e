# The JSON library takes longer to optimize than these will ever take to run.
set_source_files_properties(${folder}/report_json.cpp ${folder}/exported/requests.cpp
                            PROPERTIES COMPILE_OPTIONS -O0)

# The exporter's Python goes inside, so that the command needs no file beside it.
set(package ${PROJECT_SOURCE_DIR}/python/burnish)
set(archive ${PROJECT_BINARY_DIR}/generated/exporter_archive)
file(GLOB exporter CONFIGURE_DEPENDS RELATIVE ${package} ${package}/_exporter/*.py)
list(TRANSFORM exporter PREPEND ${package}/ OUTPUT_VARIABLE exporter_paths)
add_custom_command(
  OUTPUT ${archive}.cpp
  COMMAND ${CMAKE_COMMAND} -E tar cf ${archive}.zip --format=zip --mtime=2000-01-01 ${exporter}
  COMMAND ${CMAKE_COMMAND} -DINPUT=${archive}.zip -DOUTPUT=${archive}.cpp -DNAME=exporter_archive
          -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
  WORKING_DIRECTORY ${package}
  DEPENDS ${exporter_paths} ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
  VERBATIM)
target_sources(${layer} PRIVATE ${archive}.cpp)
set_source_files_properties(${archive}.cpp PROPERTIES COMPILE_OPTIONS -w)
