target_link_libraries(${layer} PRIVATE SQLite::SQLite3)
