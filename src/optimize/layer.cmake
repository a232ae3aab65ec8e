# The JSON library takes longer to optimize than these will ever take to run.
set_source_files_properties(${folder}/report_json.cpp ${folder}/exported/requests.cpp
                            PROPERTIES COMPILE_OPTIONS -O0)

# The exporter's Python goes inside, so that the command needs no file beside it.
burnish_embed_archive(${layer} exporter_archive ${PROJECT_SOURCE_DIR}/python/burnish _exporter/*.py)
