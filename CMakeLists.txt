cmake_minimum_required(VERSION 3.20)
project(ranktape VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Unless a kind of build is chosen, it has lines but no variables, and only the recorder gets -O2. That halves its time.
if(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O1 -g1)
endif()

option(RANKTAPE_WERROR "Treat warnings as errors" OFF)
option(RANKTAPE_ONLY_PRELOAD "Build only libranktape.so" OFF)
set(RANKTAPE_SANITIZE "" CACHE STRING "With Clang: build the program with these sanitizers, and the fuzzer")
set(RANKTAPE_HEADERS "" CACHE PATH "A folder with the headers of CLI11, {fmt}, JSON and the transports, to use in place of their packages")
option(BUILD_TESTING "Build the tests" ON)

add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-missing-field-initializers -Wno-psabi)
# As on x86-64, so that text compares and hashes alike on all processors.
add_compile_options(-fsigned-char)
if(RANKTAPE_WERROR)
  add_compile_options(-Werror)
endif()
include_directories(src)
if(RANKTAPE_HEADERS)
  include_directories(SYSTEM ${RANKTAPE_HEADERS})
  foreach(transport UCX VERBS FABRIC)
    set(${transport}_INCLUDE_DIR ${RANKTAPE_HEADERS})
  endforeach()
endif()

# The program and the library find each other by these relative places, built or installed.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)
add_compile_definitions(
  RANKTAPE_VERSION="${PROJECT_VERSION}"
  RANKTAPE_PROGRAM_FROM_LIBRARY="../bin/ranktape"
  RANKTAPE_LIBRARY_FROM_PROGRAM="../lib/libranktape.so")

find_package(Threads REQUIRED)

# Dependencies point one way. Every build checks that first.
file(GLOB_RECURSE own_code CONFIGURE_DEPENDS src/*.h src/*.cpp preload/*.h preload/*.cpp)
add_custom_command(OUTPUT includes.checked
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${PROJECT_SOURCE_DIR}/cmake/includes.cmake
  COMMAND ${CMAKE_COMMAND} -E touch includes.checked
  DEPENDS ${own_code} cmake/includes.cmake
  COMMENT "Checking which folders include which"
  VERBATIM)
add_custom_target(includes DEPENDS includes.checked)

add_subdirectory(preload)
install(TARGETS ranktape_preload LIBRARY DESTINATION lib)
if(RANKTAPE_ONLY_PRELOAD)
  return()
endif()

if(RANKTAPE_SANITIZE)
  add_compile_options(-fsanitize=${RANKTAPE_SANITIZE} -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${RANKTAPE_SANITIZE})
endif()
add_subdirectory(src)
add_subdirectory(packaging)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
