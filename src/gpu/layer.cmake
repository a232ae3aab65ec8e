# ONNX Runtime is loaded at run time, so the build needs only its C header, which neither Debian 12
# nor the wheel has. One that is installed is preferred to conda-forge's. Without either, all else
# is built, and a job that asks for a GPU is told why it cannot have one.

set(ort_package "onnxruntime-cpp=1.24.2=*cpu")
set(ort_cache "$ENV{XDG_CACHE_HOME}")
if(NOT IS_ABSOLUTE "${ort_cache}")
  set(ort_cache "$ENV{HOME}/.cache")
endif()
string(APPEND ort_cache /burnish/onnxruntime-1.24)

function(burnish_check_ort_header result candidate)
  file(STRINGS ${candidate}/onnxruntime_c_api.h version REGEX "^#define ORT_API_VERSION ")
  string(REGEX MATCH "[0-9]+" version "${version}")
  if(NOT version GREATER_EQUAL 24)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

macro(burnish_find_ort_header)
  find_path(ort_include onnxruntime_c_api.h NO_CACHE NO_CMAKE_FIND_ROOT_PATH
            PATHS $ENV{CONDA_PREFIX}/include ${ort_cache}/include
            PATH_SUFFIXES onnxruntime onnxruntime/core/session
            VALIDATOR burnish_check_ort_header)
endmacro()

if(BURNISH_GPU)
  burnish_find_ort_header()
  find_program(micromamba micromamba NO_CACHE NO_CMAKE_FIND_ROOT_PATH)
  if(NOT ort_include AND micromamba)
    message(STATUS "Installing ${ort_package} in ${ort_cache}, for its header")
    execute_process(COMMAND ${micromamba} create --yes --quiet --no-deps --prefix ${ort_cache}
                            --override-channels --channel conda-forge ${ort_package}
                    TIMEOUT 120 OUTPUT_QUIET)
    burnish_find_ort_header()
  endif()
  if(NOT ort_include)
    message(NOTICE "Building without the GPU back end, for want of ONNX Runtime's C header. "
                   "See docs/gpu.md.")
  endif()
endif()

if(ort_include)
  target_include_directories(${layer} SYSTEM PRIVATE ${ort_include})
  set(unused ${folder}/no_engine.cpp)
else()
  file(GLOB unused ${folder}/ort/*.cpp)
endif()
set_source_files_properties(${unused} PROPERTIES HEADER_FILE_ONLY ON)
target_link_libraries(${layer} PRIVATE ${CMAKE_DL_LIBS})
