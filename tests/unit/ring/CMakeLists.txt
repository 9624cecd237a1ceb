set(source ${PROJECT_SOURCE_DIR}/src)
add_executable(ring_tests ring_test.cpp ${source}/probe/core/blocks.cpp ${source}/probe/startup/layout.cpp
  ${source}/tape/io/cells.cpp ${source}/tape/io/image.cpp ${source}/tape/io/reader.cpp)
target_compile_definitions(ring_tests PRIVATE RANKTAPE_UNDER_TSAN)
# TSan ignores fences, and GCC warns of that. Under it, every word is an atomic one.
target_compile_options(ring_tests PRIVATE -O0 -fsanitize=thread $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
target_link_options(ring_tests PRIVATE -fsanitize=thread)
find_package(fmt REQUIRED)
target_link_libraries(ring_tests PRIVATE fmt::fmt GTest::gtest_main)
set_target_properties(ring_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
# Sanitizers do not know the address randomization of newer kernels.
add_test(NAME ring COMMAND setarch -R $<TARGET_FILE:ring_tests>)
