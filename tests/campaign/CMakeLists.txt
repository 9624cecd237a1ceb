find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)

add_test(NAME campaign COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/campaign.py)
# RANKTAPE_TEST_FULL is read at test time, so the timeout has to cover the full campaign. Each job has its
# own limit. 
set_tests_properties(campaign PROPERTIES
  ENVIRONMENT RANKTAPE_TEST_BUILD=${CMAKE_BINARY_DIR}
  COST 50
  SKIP_RETURN_CODE 77
  TIMEOUT 7200)
