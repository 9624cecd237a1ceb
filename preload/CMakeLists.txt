find_path(UCX_INCLUDE_DIR ucp/api/ucp.h REQUIRED)

file(GLOB probe_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/probe/*.cpp)
file(GLOB preload_sources CONFIGURE_DEPENDS *.cpp)
add_library(ranktape_preload SHARED ${probe_sources} ${preload_sources})
target_include_directories(ranktape_preload PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(ranktape_preload SYSTEM PRIVATE ${UCX_INCLUDE_DIR})
target_compile_options(ranktape_preload PRIVATE
  -fno-exceptions -fno-rtti -fno-threadsafe-statics -fasynchronous-unwind-tables -fno-plt)

# Linked as C, so that only libc is needed. With `now`, no signal handler ever enters the loader.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set(CMAKE_CXX_IMPLICIT_LINK_LIBRARIES "")
set_target_properties(ranktape_preload PROPERTIES
  OUTPUT_NAME ranktape LINKER_LANGUAGE C CXX_VISIBILITY_PRESET hidden LINK_DEPENDS ${exports})
target_link_options(ranktape_preload PRIVATE
  LINKER:--version-script=${exports} LINKER:-z,initfirst,-z,now,-z,defs,-z,nodelete)
target_link_libraries(ranktape_preload PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
