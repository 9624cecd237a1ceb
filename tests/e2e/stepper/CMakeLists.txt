add_executable(stepper stepper.cpp)
target_compile_options(stepper PRIVATE -O0)
target_link_libraries(stepper PRIVATE ranktape_stacks)
set_target_properties(stepper PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
