target_link_libraries(${layer} PRIVATE PkgConfig::libzip SQLite::SQLite3)
# All but the inference path waits on a disk or a person, and the JSON library is slow to optimize.
target_compile_options(${layer} PRIVATE -O1)

# The console goes inside, so that the command needs no file beside it.
burnish_embed_archive(${layer} console_archive ${PROJECT_SOURCE_DIR}/web *)
burnish_embed(${layer} openapi_text ${folder}/openapi.json)
