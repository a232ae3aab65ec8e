set(schema ${PROJECT_SOURCE_DIR}/src/runtime/offline_model.fbs)
set(generated ${PROJECT_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${generated}/offline_model_generated.h
  COMMAND ${BURNISH_FLATC} --cpp --scoped-enums -o ${generated} ${schema}
  DEPENDS ${schema}
  VERBATIM)
target_sources(${layer} PRIVATE ${generated}/offline_model_generated.h)
target_include_directories(${layer} SYSTEM PRIVATE ${generated})
