find_package(CLI11 REQUIRED)
set(CURSES_NEED_NCURSES TRUE)
set(CURSES_NEED_WIDE TRUE)
find_package(Curses REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_library(ACL_LIBRARY acl REQUIRED)
find_library(DW_LIBRARY dw REQUIRED)
find_library(ELF_LIBRARY elf REQUIRED)
find_library(INIH_LIBRARY inih REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)
# These two libraries are loaded when they are needed.
find_path(ARCHIVE_INCLUDE_DIR archive.h REQUIRED)
include_directories(SYSTEM ${ARCHIVE_INCLUDE_DIR} ${VERBS_INCLUDE_DIR})

# A library for each folder, linked to those that it may use. Its files are compiled a few at a time, because
# most of the time goes to the headers of {fmt} and JSON.
function(add_folder name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/(cli/main|inject/faults)\\.cpp$")
  add_library(ranktape_${name} STATIC ${sources})
  target_link_libraries(ranktape_${name} PUBLIC ${ARGN})
  set_target_properties(ranktape_${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 12)
  set(folder_objects ${folder_objects} $<TARGET_OBJECTS:ranktape_${name}> PARENT_SCOPE)
endfunction()

add_folder(base fmt::fmt ${CMAKE_DL_LIBS})
add_dependencies(ranktape_base includes)
add_folder(tape ranktape_base nlohmann_json::nlohmann_json ${ZSTD_LIBRARY} ${ACL_LIBRARY})
target_precompile_headers(ranktape_tape PRIVATE <algorithm> <filesystem> <functional> <map> <set> <fmt/format.h> <nlohmann/json.hpp>)
add_folder(inject)
add_folder(transports ranktape_tape)
add_folder(stacks ranktape_tape ${DW_LIBRARY} ${ELF_LIBRARY} Threads::Threads)
add_folder(host ranktape_stacks)
add_folder(job ranktape_stacks)
add_folder(diagnose ranktape_job)
add_folder(bisect ranktape_job)
add_folder(report ranktape_diagnose)
add_folder(watch ranktape_host ranktape_report)
add_folder(tui ranktape_report ${CURSES_LIBRARIES})
add_folder(check ranktape_transports ranktape_host ranktape_report)
add_folder(cli ranktape_watch ranktape_tui ranktape_check ranktape_bisect ranktape_inject ${INIH_LIBRARY})

foreach(name transports stacks host job diagnose bisect watch report tui check cli)
  target_precompile_headers(ranktape_${name} REUSE_FROM ranktape_tape)
endforeach()

# It runs for each of a timeline's millions of events.
if(NOT CMAKE_BUILD_TYPE)
  set_source_files_properties(report/decoder.cpp PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
endif()

# It only reads the command line, and optimizing CLI11 takes longer than any folder does.
add_library(ranktape_main OBJECT cli/main.cpp)
target_link_libraries(ranktape_main PRIVATE ranktape_cli CLI11::CLI11)
target_compile_options(ranktape_main PRIVATE -O0 -fno-sanitize=all)

# Of each inline function the linker keeps the first copy, so main.cpp's slow ones come last.
add_executable(ranktape ${folder_objects} $<TARGET_OBJECTS:ranktape_main>)
target_link_libraries(ranktape PRIVATE ranktape_cli)
add_dependencies(ranktape ranktape_preload)
