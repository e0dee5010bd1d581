cmake_minimum_required(VERSION 3.22)
project(arbor VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG") # Arbor mostly waits; the knob model and large traces ask for more
option(ARBOR_TESTS "Build the unit tests and benchmarks, with warnings as errors" OFF)
option(ARBOR_PORTABLE "Link statically, so that the program runs on any Linux" ON)

# Designated initialisers that leave fields at their defaults are used throughout.
add_compile_options(-Wall -Wextra -Wshadow $<$<BOOL:${ARBOR_TESTS}>:-Werror> -Wno-missing-field-initializers)

include(cmake/dependencies.cmake)
include(cmake/layers.cmake)
include(cmake/embed.cmake)
include(cmake/web.cmake)

# Makes each sandbox, and supervises the command in it. Static, so that it starts fast and needs nothing from the sandbox.
file(GLOB init_sources CONFIGURE_DEPENDS src/exec/init/*.cpp)
add_executable(arbor-init ${init_sources})
target_include_directories(arbor-init PRIVATE src)
target_compile_options(arbor-init PRIVATE -fno-sanitize=all)
target_link_options(arbor-init PRIVATE -static -s -fno-sanitize=all -Wl,--gc-sections)

# Preloaded into a benchmark whose first calls are examined. It exports only the calls that it intercepts.
file(GLOB watch_sources CONFIGURE_DEPENDS src/workload/command/watch/*.cpp)
add_library(arbor-watch MODULE ${watch_sources})
set_target_properties(arbor-watch PROPERTIES PREFIX "" SUFFIX "")
target_include_directories(arbor-watch PRIVATE src)
target_compile_options(arbor-watch PRIVATE -O3 -fno-sanitize=all)
target_link_options(arbor-watch PRIVATE -static-libstdc++ -static-libgcc -s -fno-sanitize=all -Wl,--gc-sections
  -Wl,--version-script=${PROJECT_SOURCE_DIR}/src/workload/command/watch/exports.map)

# These are compiled apart from their folders, as they have other flags, or a large library that nothing else includes.
set(arbor_separate_sources propose/knobs/surrogate.cpp profile/kineto.cpp cli/command_line.cpp
  stats/estimate.cpp config/toml.cpp base/quick_json.cpp)
arbor_layer(base fmt::fmt-header-only Boost::iostreams ${curl} ${zlib})
arbor_layer(config ${re2})
arbor_layer(store ${sqlite} nlohmann_json::nlohmann_json)
arbor_layer(stats Boost::headers)
arbor_layer(state)
arbor_layer(exec)
arbor_layer(profile ${dw} ${iberty})
arbor_layer(build)
arbor_layer(source)
arbor_layer(workload)
arbor_layer(measure)
arbor_layer(evaluate)
arbor_layer(executor)
arbor_layer(llm)
arbor_layer(knowledge)
arbor_layer(propose Eigen3::Eigen)
arbor_layer(campaign)
arbor_layer(setup ${yaml})
arbor_layer(cli CLI11::CLI11 ${event})

file(GLOB_RECURSE data CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} 
  harness/* models/* packaging/*.in peers/* playbooks/* prompts/* schema/* skills/*)
list(FILTER data EXCLUDE REGEX "__pycache__|/\\\\.")
arbor_embed(arbor_base FILES ${data} src/setup/apply/build-files.toml src/setup/init/query.cmake src/source/languages.toml src/source/tampering.toml src/exec/compiler-wrapper.sh
  src/exec/private_files.toml src/exec/sitecustomize.py src/workload/await_profiler.py src/workload/server/profile-server.sh
  src/workload/command/first-calls.toml src/workload/command/watch/sitecustomize.py
  src/workload/server/replay_load.py src/cli/examples.toml ${web_files} PACKAGED ${web_libraries} PROGRAMS arbor-init arbor-watch)
set_source_files_properties(src/propose/knobs/surrogate.cpp src/profile/kineto.cpp src/base/quick_json.cpp PROPERTIES COMPILE_OPTIONS -O3)
target_compile_definitions(arbor_cli PRIVATE ARBOR_VERSION="${PROJECT_VERSION}")

add_executable(arbor src/main.cpp)
target_link_libraries(arbor PRIVATE arbor_cli)
include(cmake/install.cmake)

if(ARBOR_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
