target_link_libraries(${layer} PRIVATE PkgConfig::libzip)
