# cmake -DROOT=DIR -P includes.cmake: fails if a file below DIR/src or DIR/preload includes one that it may not.
#
# Each row is a folder and what its files may include, apart from that folder's own files and `base`. A path
# stands for all that begin with it. A file goes by the first row that fits it.
set(arrows
  "base:"
  "tape/terms:"
  "tape/format: tape/terms"
  "tape/io: tape/terms tape/format"
  # In a rank
  "probe: tape/terms tape/format"
  "inject: tape/terms tape/format probe"
  "preload: tape/terms tape/format probe inject transports/recorder_hooks.h"
  "transports: tape inject/verdict.h"
  # The analyzer. Only job/load knows the formats.
  "stacks: tape"
  "job/model: tape/terms stacks/frame.h stacks/mapping.h"
  "job/load: tape stacks job/model"
  "diagnose/joins: tape/terms job/model"
  "diagnose/waits: tape/terms job/model diagnose/joins"
  "diagnose/rules: tape/terms job/model diagnose/joins diagnose/waits diagnose/clues.h diagnose/explanation.h diagnose/symptom.h"
  "diagnose: tape/terms job/model"
  "bisect: tape/terms job/model"
  "report: tape/terms stacks/symbols.h job/model diagnose"
  "tui: tape/terms job/model report"
  # On a host
  "host: tape stacks"
  "watch: tape stacks host job diagnose report"
  "check: tape host transports report"
  "cli: tape stacks host job diagnose bisect report tui watch check transports inject/rule.h probe/startup/launcher_rank.h")

file(GLOB_RECURSE files RELATIVE "${ROOT}" "${ROOT}/src/*.h" "${ROOT}/src/*.cpp" "${ROOT}/preload/*.h" "${ROOT}/preload/*.cpp")
foreach(file IN LISTS files)
  string(REGEX REPLACE "^src/" "" name "${file}")
  set(allowed "")
  foreach(row IN LISTS arrows)
    string(REGEX MATCH "^[^:]+" folder "${row}")
    if(name MATCHES "^${folder}/")
      string(REGEX REPLACE ":? +|:$" "|" allowed "${row} base")
      break()
    endif()
  endforeach()
  if(allowed STREQUAL "")
    message(SEND_ERROR "${file} is in a folder that cmake/includes.cmake has no row for. Add one.")
    continue()
  endif()
  file(STRINGS "${ROOT}/${file}" lines REGEX "^[ \t]*#[ \t]*include")
  foreach(line IN LISTS lines)
    string(REGEX REPLACE "^[^\"<]*[\"<]([^\">]*).*" "\\1" included "${line}")
    if(NOT line MATCHES "^[^<]*\"" AND NOT EXISTS "${ROOT}/src/${included}")
      continue()
    endif()
    if(included MATCHES "\\.\\." OR NOT included MATCHES "^(${allowed})(/|$)")
      string(REPLACE "|" ", " list "${allowed}")
      message(SEND_ERROR "${file} includes ${included}, but ${folder} may use only: ${list}. "
                         "Move what it needs into one of those.")
    endif()
  endforeach()
endforeach()
