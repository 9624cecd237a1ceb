# Each job has its own time limit; the one here only has to be long enough for RANKTAPE_TEST_FULL=1.
function(add_e2e_test name)
  add_test(NAME e2e.${name} COMMAND Python3::Interpreter -B ${ARGN})
  set_tests_properties(e2e.${name} PROPERTIES
    ENVIRONMENT RANKTAPE_TEST_BUILD=${CMAKE_BINARY_DIR}
    LABELS e2e
    TIMEOUT 7200)
endfunction()

file(GLOB scripts CONFIGURE_DEPENDS test_*.py)
list(FILTER scripts EXCLUDE REGEX "/test_(site_slurm|other_processors|package).py$")  # scripts/test --full runs these, alone
foreach(script IN LISTS scripts)
  get_filename_component(name ${script} NAME_WE)
  string(REGEX REPLACE "^test_" "" name ${name})
  add_e2e_test(${name} ${script})
endforeach()

file(GLOB tables CONFIGURE_DEPENDS ../programs/*/answers.py)
list(FILTER tables EXCLUDE REGEX "/verbs/answers.py$")  # e2e.verbs runs these, in its one virtual machine
list(FILTER tables EXCLUDE REGEX "/slowness/answers.py$")  # scripts/test --full runs these, alone
foreach(table IN LISTS tables)
  get_filename_component(folder ${table} DIRECTORY)
  get_filename_component(family ${folder} NAME)
  add_e2e_test(scenarios_${family} ${CMAKE_CURRENT_SOURCE_DIR}/run_scenarios.py ${family})
endforeach()

# The longest go first.
set_tests_properties(e2e.verbs PROPERTIES COST 300)
set_tests_properties(e2e.cluster e2e.cluster_losses e2e.scenarios_collectives e2e.scenarios_messages
  e2e.scenarios_healthy PROPERTIES COST 100)

if(NOT RANKTAPE_SANITIZE)
  add_subdirectory(stepper)
endif()
