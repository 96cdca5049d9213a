find_package(GTest REQUIRED)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(fanlight_unit_tests ${test_sources})
fanlight_group_sources(fanlight_unit_tests)
target_compile_options(fanlight_unit_tests PRIVATE -O0)
target_include_directories(fanlight_unit_tests PRIVATE .)
target_link_libraries(fanlight_unit_tests PRIVATE fanlight_protocols GTest::gmock GTest::gtest_main)
