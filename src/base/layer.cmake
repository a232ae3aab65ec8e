target_link_libraries(${layer} PUBLIC Threads::Threads)
