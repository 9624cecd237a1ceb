set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(enlarge enlarge.cpp)
target_link_libraries(enlarge PRIVATE ranktape_job)
target_precompile_headers(enlarge REUSE_FROM ranktape_tape)

add_executable(event event.cpp ${PROJECT_SOURCE_DIR}/src/probe/core/blocks.cpp ${PROJECT_SOURCE_DIR}/src/probe/startup/layout.cpp)
target_compile_options(event PRIVATE -O2)
target_link_libraries(event PRIVATE Threads::Threads)
