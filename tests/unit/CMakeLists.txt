file(GLOB sources CONFIGURE_DEPENDS *.cpp kinds/*.cpp)
# Most of the time goes to the headers, so the tests are compiled as one file.
set(own_sources ${sources})
foreach(borrowed preload/shmem/forms preload/mpi/signatures src/cli/run/options src/cli/output src/cli/own_paths src/cli/run/fault_rules
    src/cli/run/group)
  list(APPEND sources ${PROJECT_SOURCE_DIR}/${borrowed}.cpp)
endforeach()
add_executable(unit_tests ${sources})
target_include_directories(unit_tests PRIVATE ${PROJECT_SOURCE_DIR})
# Nothing here runs for long, and optimizing would double the time of the build.
target_compile_options(unit_tests PRIVATE -O0)
target_link_libraries(unit_tests PRIVATE ranktape_watch ranktape_bisect ranktape_inject GTest::gtest_main)
set_source_files_properties(${own_sources} PROPERTIES UNITY_GROUP tests)
set_target_properties(unit_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_test(NAME unit COMMAND unit_tests)
add_test(NAME includes COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/includes
  -P ${CMAKE_CURRENT_SOURCE_DIR}/includes_test.cmake)
