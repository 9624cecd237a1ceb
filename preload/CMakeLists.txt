find_path(UCX_INCLUDE_DIR ucp/api/ucp.h REQUIRED)
find_path(VERBS_INCLUDE_DIR rdma/rdma_cma.h REQUIRED)
find_path(FABRIC_INCLUDE_DIR rdma/fabric.h REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp ${PROJECT_SOURCE_DIR}/src/probe/*.cpp ${PROJECT_SOURCE_DIR}/src/inject/*.cpp)
add_library(ranktape_preload SHARED ${sources})
add_dependencies(ranktape_preload includes)
target_include_directories(ranktape_preload PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(ranktape_preload SYSTEM PRIVATE ${UCX_INCLUDE_DIR} ${VERBS_INCLUDE_DIR} ${FABRIC_INCLUDE_DIR})
target_compile_options(ranktape_preload PRIVATE
  -fno-exceptions -fno-rtti -fno-threadsafe-statics -fasynchronous-unwind-tables -fno-plt)
# A wide load of fields that were just stored one by one has to wait for all earlier stores, and so for the
# message that was just sent.
target_compile_options(ranktape_preload PRIVATE -fno-tree-vectorize -fno-tree-slp-vectorize)
# dlsym and dlvsym need a tail call in every kind of build.
set_source_files_properties(os/lookups.cpp verbs/lookups.cpp PROPERTIES COMPILE_OPTIONS -O2)
if(NOT CMAKE_BUILD_TYPE STREQUAL Debug)
  target_compile_options(ranktape_preload PRIVATE -O2)
endif()
# The frequent calls need inlining across files.
set_target_properties(ranktape_preload PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# Linked as C, so that only libc is needed. With `now`, no signal handler ever enters the loader.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set(CMAKE_CXX_IMPLICIT_LINK_LIBRARIES "")
set_target_properties(ranktape_preload PROPERTIES
  OUTPUT_NAME ranktape LINKER_LANGUAGE C CXX_VISIBILITY_PRESET hidden LINK_DEPENDS ${exports})
target_link_options(ranktape_preload PRIVATE
  LINKER:--version-script=${exports} LINKER:-z,initfirst,-z,now,-z,defs,-z,nodelete)

# It has to load into any glibc from 2.17 on, in which libpthread and libdl are libraries of their own.
file(READ ${PROJECT_SOURCE_DIR}/src/probe/core/old_libc.cpp old_libc)
string(REGEX MATCHALL "(WRAP\\(|int __wrap_)[a-z0-9_]+" wrapped "${old_libc}")
list(TRANSFORM wrapped REPLACE "^(WRAP\\(|int __wrap_)" "LINKER:--wrap=")
target_link_options(ranktape_preload PRIVATE ${wrapped})
target_link_libraries(ranktape_preload PRIVATE -Wl,--no-as-needed -l:libpthread.so.0 -l:libdl.so.2 -Wl,--as-needed Threads::Threads)
