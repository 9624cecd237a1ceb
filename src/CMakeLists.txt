find_package(CLI11 REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_library(DW_LIBRARY dw REQUIRED)
find_library(ELF_LIBRARY elf REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)

# A library for each folder, linked to those that it may use.
function(add_folder name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_library(ranktape_${name} STATIC ${sources})
  target_link_libraries(ranktape_${name} PUBLIC ${ARGN})
endfunction()

add_folder(tape fmt::fmt nlohmann_json::nlohmann_json ${ZSTD_LIBRARY})
add_folder(stacks ranktape_tape ${DW_LIBRARY} ${ELF_LIBRARY} Threads::Threads)
add_folder(job ranktape_stacks)
add_folder(diagnose ranktape_job)
add_folder(watch ranktape_diagnose)
add_folder(report ranktape_diagnose)

add_folder(cli ranktape_watch ranktape_report)
get_target_property(cli_sources ranktape_cli SOURCES)
list(FILTER cli_sources EXCLUDE REGEX "/main\\.cpp$")
set_target_properties(ranktape_cli PROPERTIES SOURCES "${cli_sources}")

add_executable(ranktape cli/main.cpp)
target_link_libraries(ranktape PRIVATE ranktape_cli CLI11::CLI11)
add_dependencies(ranktape ranktape_preload)
