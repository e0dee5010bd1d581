find_package(GTest REQUIRED)

add_library(arbor_fakes STATIC support/fake_campaign.cpp support/fake_workload.cpp support/fake_servers.cpp support/noise.cpp)
target_include_directories(arbor_fakes PUBLIC .)
target_link_libraries(arbor_fakes PUBLIC arbor_campaign)
target_compile_definitions(arbor_fakes PUBLIC ARBOR_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

file(GLOB parser_sources CONFIGURE_DEPENDS parsers/*targets.cpp)
add_library(arbor_parser_targets STATIC ${parser_sources} parsers/mutation.cpp)
target_include_directories(arbor_parser_targets PUBLIC .)
target_link_libraries(arbor_parser_targets PUBLIC arbor_cli)
target_compile_options(arbor_parser_targets PRIVATE -O0)

# scripts/sanitize builds it, with Clang.
add_executable(arbor-fuzz EXCLUDE_FROM_ALL parsers/fuzzer.cpp)
target_link_libraries(arbor-fuzz PRIVATE arbor_parser_targets -fsanitize=fuzzer)

file(GLOB sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(arbor-tests ${sources})
target_link_libraries(arbor-tests PRIVATE arbor_fakes arbor_parser_targets GTest::gmock_main)
target_compile_options(arbor-tests PRIVATE -O0)
add_test(NAME unit COMMAND arbor-tests)

foreach(name noise selection)
  add_executable(arbor-bench-${name} ${PROJECT_SOURCE_DIR}/bench/${name}.cpp)
  target_link_libraries(arbor-bench-${name} PRIVATE arbor_fakes)
endforeach()

file(GLOB ablation_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/bench/ablation/*.cpp)
add_executable(arbor-bench-ablation ${ablation_sources})
target_link_libraries(arbor-bench-ablation PRIVATE arbor_fakes)
