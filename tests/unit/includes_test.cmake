# cmake -DROOT=DIR -DSCRATCH=DIR -P includes_test.cmake: the check of ROOT/cmake/includes.cmake refuses an include
# against the arrows, and accepts one along them.
function(check file included wanted)
  file(REMOVE_RECURSE "${SCRATCH}")
  file(WRITE "${SCRATCH}/${file}" "#include \"${included}\"\n")
  execute_process(COMMAND "${CMAKE_COMMAND}" "-DROOT=${SCRATCH}" -P "${ROOT}/cmake/includes.cmake"
                  RESULT_VARIABLE status ERROR_VARIABLE errors)
  file(REMOVE_RECURSE "${SCRATCH}")
  if(NOT status EQUAL wanted)
    message(SEND_ERROR "${file} with ${included}: status ${status}, and not ${wanted}. ${errors}")
  endif()
endfunction()

check(src/diagnose/rules/waiting/one.cpp job/model/job.h 0)
check(src/diagnose/rules/waiting/one.cpp tape/format/tape.h 1)
check(src/diagnose/rules/waiting/one.cpp report/wording/terms.h 1)
check(src/diagnose/joins/one.cpp diagnose/waits/wait.h 1)
check(src/job/model/one.h job/load/decode.h 1)
check(src/probe/core/one.cpp inject/faults.h 1)
check(src/check/one.cpp watch/watcher.h 1)
check(preload/mpi/one.cpp ../../src/job/model/job.h 1)
check(src/new_folder/one.cpp base/hash.h 1)
