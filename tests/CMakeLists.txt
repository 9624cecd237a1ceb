find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

# Each job has its own time limit; the one here only has to be long enough for RANKTAPE_TEST_FULL=1.
file(GLOB job_tests CONFIGURE_DEPENDS jobs/test_*.py)
foreach(file IN LISTS job_tests)
  get_filename_component(name ${file} NAME_WE)
  string(REGEX REPLACE "^test_" "jobs." name ${name})
  add_test(NAME ${name} COMMAND Python3::Interpreter -B ${file})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT RANKTAPE_TEST_BUILD=${CMAKE_BINARY_DIR}
    LABELS jobs
    TIMEOUT 7200)
endforeach()
# The longest go first.
set_tests_properties(jobs.verbs PROPERTIES COST 300)
set_tests_properties(jobs.cluster jobs.cluster_losses jobs.scenarios_collectives jobs.scenarios_messages
  jobs.scenarios_healthy PROPERTIES COST 100)

find_package(GTest REQUIRED)
add_subdirectory(unit)
add_subdirectory(transports)
if(RANKTAPE_SANITIZE)
  add_subdirectory(fuzz)
else()
  add_subdirectory(ring)
  add_subdirectory(stepper)
endif()
add_subdirectory(campaign)
