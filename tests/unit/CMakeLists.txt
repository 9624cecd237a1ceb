file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(unit_tests ${sources} ${PROJECT_SOURCE_DIR}/preload/shmem_forms.cpp)
target_include_directories(unit_tests PRIVATE ${PROJECT_SOURCE_DIR})
# Nothing here runs for long, and optimizing would double the time of the build.
target_compile_options(unit_tests PRIVATE -O0)
target_link_libraries(unit_tests PRIVATE ranktape_cli GTest::gtest_main)
set_target_properties(unit_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_test(NAME unit COMMAND unit_tests)
