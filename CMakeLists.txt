cmake_minimum_required(VERSION 3.20)
project(ranktape VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

option(RANKTAPE_WERROR "Treat warnings as errors" OFF)
option(BUILD_TESTING "Build the tests" ON)

add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-missing-field-initializers)
if(RANKTAPE_WERROR)
  add_compile_options(-Werror)
endif()
include_directories(src)

# The program and the library find each other by these relative places, built or installed.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)
add_compile_definitions(
  RANKTAPE_VERSION="${PROJECT_VERSION}"
  RANKTAPE_PROGRAM_FROM_LIBRARY="../bin/ranktape"
  RANKTAPE_LIBRARY_FROM_PROGRAM="../lib/libranktape.so")

find_package(Threads REQUIRED)

add_subdirectory(preload)
add_subdirectory(src)

install(TARGETS ranktape ranktape_preload RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
install(DIRECTORY man/ DESTINATION share/man/man1)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
