add_test(NAME replay COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_replay.py)
set_tests_properties(replay PROPERTIES ENVIRONMENT RANKTAPE_TEST_BUILD=${CMAKE_BINARY_DIR})
