# The JSON library takes longer to optimize than a report will ever take to write.
set_source_files_properties(${folder}/report_json.cpp PROPERTIES COMPILE_OPTIONS -O0)
