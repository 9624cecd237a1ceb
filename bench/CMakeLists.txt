add_executable(enlarge enlarge.cpp)
target_link_libraries(enlarge PRIVATE ranktape_job)
set_target_properties(enlarge PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
