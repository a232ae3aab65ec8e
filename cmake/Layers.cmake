# burnish_layer(NAME [USES layer...]) builds src/NAME as the static library burnish_layer_NAME.
#
# A layer's headers are reached through a link in the build tree that only its users have on their
# include path, so including against the arrows does not compile. Settings that a single layer
# needs go in src/NAME/layer.cmake, where ${layer} is its target.
function(burnish_layer name)
  cmake_parse_arguments(ARG "" "" USES ${ARGN})
  set(layer burnish_layer_${name})
  set(folder ${PROJECT_SOURCE_DIR}/src/${name})
  set(headers ${PROJECT_BINARY_DIR}/layers/${name})

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(${layer} STATIC ${sources})
  # A macro that configures a header must come before that header's first use.
  foreach(source ${sources})
    file(STRINGS ${source} macros REGEX "^#define " LIMIT_COUNT 1)
    if(macros)
      set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    endif()
  endforeach()

  file(MAKE_DIRECTORY ${headers})
  file(CREATE_LINK ${folder} ${headers}/${name} SYMBOLIC)
  target_include_directories(${layer} PUBLIC ${headers} ${PROJECT_SOURCE_DIR}/include)

  list(TRANSFORM ARG_USES PREPEND burnish_layer_)
  target_link_libraries(${layer} PUBLIC ${ARG_USES})
  include(${folder}/layer.cmake OPTIONAL)
endfunction()

# burnish_embed(TARGET NAME FILE) gives the target a function, NAME, that returns the file's bytes.
function(burnish_embed target name file)
  set(source ${PROJECT_BINARY_DIR}/generated/${name}.cpp)
  set(script ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
  add_custom_command(
    OUTPUT ${source}
    COMMAND ${CMAKE_COMMAND} -DINPUT=${file} -DOUTPUT=${source} -DNAME=${name} -P ${script}
    DEPENDS ${file} ${script}
    VERBATIM)
  target_sources(${target} PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS -w)
endfunction()

# The same for a zip archive of the files under FOLDER that match PATTERN.
function(burnish_embed_archive target name folder pattern)
  set(archive ${PROJECT_BINARY_DIR}/generated/${name}.zip)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/${pattern})
  list(TRANSFORM files PREPEND ${folder}/ OUTPUT_VARIABLE paths)
  add_custom_command(
    OUTPUT ${archive}
    COMMAND ${CMAKE_COMMAND} -E tar cf ${archive} --format=zip --mtime=2000-01-01 ${files}
    WORKING_DIRECTORY ${folder}
    DEPENDS ${paths}
    VERBATIM)
  burnish_embed(${target} ${name} ${archive})
endfunction()
