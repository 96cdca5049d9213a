file(GLOB fuzz_sources CONFIGURE_DEPENDS *.cpp)
add_executable(fanlight_fuzz ${fuzz_sources})
set_target_properties(fanlight_fuzz PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(fanlight_fuzz PRIVATE . ../unit)
target_link_libraries(fanlight_fuzz PRIVATE fanlight_protocols)
target_link_options(fanlight_fuzz PRIVATE -fsanitize=fuzzer)

# Optimising instrumented code takes long, so it is kept for the modules in which the targets spend their time.
if(FANLIGHT_SANITIZE MATCHES fuzzer)
  foreach(target config postgres identity channels data protocols fuzz)
    target_compile_options(fanlight_${target} PRIVATE -O0)
  endforeach()
  # No input reaches these.
  foreach(target sqlite redis cluster webhooks)
    target_compile_options(fanlight_${target} PRIVATE -O0 -fno-sanitize=fuzzer-no-link,undefined)
  endforeach()
  set_source_files_properties(${PROJECT_SOURCE_DIR}/src/net/dial.cpp TARGET_DIRECTORY fanlight_net
                              PROPERTIES HEADER_FILE_ONLY ON)
endif()
