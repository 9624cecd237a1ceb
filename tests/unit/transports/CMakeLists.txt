add_executable(transport_tests transport_test.cpp)
target_compile_options(transport_tests PRIVATE -O0)
target_link_libraries(transport_tests PRIVATE ranktape_transports GTest::gtest_main)
set_target_properties(transport_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
# e2e.verbs runs the same program on soft-RoCE.
add_test(NAME transports COMMAND transport_tests)
