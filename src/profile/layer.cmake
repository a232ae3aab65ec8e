# As for the report, the JSON library takes longer to optimize than it will ever run.
set_source_files_properties(${folder}/profile_json.cpp ${folder}/gpu_measurement.cpp
                            PROPERTIES COMPILE_OPTIONS -O0)
