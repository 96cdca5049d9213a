# fanlight_module(FOLDER [USES MODULE...] [LIBRARIES LIBRARY...]) builds src/FOLDER as one library.
#
# A module is named after its folder, and so is its namespace. It may include only the modules in USES, which
# tests/lint/layers.js checks.
#
# A module is compiled as one unit, which reads each library's headers once and so keeps a clean build, the
# sanitizer builds and clang-tidy quick. File-local names must therefore be unique in their module.
function(fanlight_module folder)
  cmake_parse_arguments(PARSE_ARGV 1 module "" "" "USES;LIBRARIES")
  cmake_path(GET folder FILENAME name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${folder}/*.cpp)
  add_library(fanlight_${name} STATIC ${sources})
  fanlight_group_sources(fanlight_${name})
  target_include_directories(fanlight_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  list(TRANSFORM module_USES PREPEND fanlight_)
  target_link_libraries(fanlight_${name} PUBLIC ${module_USES} ${module_LIBRARIES})
endfunction()

# The quick build compiles a few files at a time, on precompiled headers, so that an edit costs little.
function(fanlight_group_sources target)
  if(NOT FANLIGHT_QUICK)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 4)
  if(target STREQUAL fanlight_base)
    target_precompile_headers(
      ${target} PRIVATE <algorithm> <chrono> <coroutine> <deque> <filesystem> <functional> <future> <map> <memory> <mutex> <optional>
      <set> <span> <string> <thread> <variant> <vector> <absl/container/btree_map.h> <absl/container/btree_set.h>
      <absl/container/flat_hash_map.h> <absl/container/flat_hash_set.h> <absl/container/inlined_vector.h>
      <absl/container/node_hash_map.h> <absl/functional/any_invocable.h> <boost/intrusive/list.hpp> <fmt/format.h>
      <tl/expected.hpp>)
  else()
    target_precompile_headers(${target} REUSE_FROM fanlight_base)
  endif()
endfunction()
