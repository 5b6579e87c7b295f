cmake_minimum_required(VERSION 3.25)
project(parka VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(Threads REQUIRED)
find_package(Arrow REQUIRED)
find_package(Parquet REQUIRED)
find_package(aws-cpp-sdk-core REQUIRED)
find_package(aws-cpp-sdk-s3 REQUIRED)
find_package(azure-identity-cpp REQUIRED)
find_package(azure-storage-blobs-cpp REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(roaring REQUIRED)
find_package(simdjson REQUIRED)
find_package(CLI11 REQUIRED)
find_package(LibLZMA REQUIRED)
find_package(CURL REQUIRED)
find_package(LibXml2 REQUIRED)
find_library(ZIP_LIBRARY zip REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)
find_library(PROMETHEUS_LIBRARY prometheus-cpp-pull REQUIRED)
# The environment has GNU libiconv, whose header hides that of the C library.
find_library(ICONV_LIBRARY iconv REQUIRED)

add_library(parka_flags INTERFACE)
target_include_directories(parka_flags INTERFACE include src)
target_compile_options(parka_flags INTERFACE
  -Wall -Wextra -Wno-missing-field-initializers -fno-semantic-interposition -fvisibility-inlines-hidden)
target_compile_definitions(parka_flags INTERFACE PARKA_VERSION="${PROJECT_VERSION}")
target_link_options(parka_flags INTERFACE LINKER:--as-needed)
target_link_libraries(parka_flags INTERFACE
  Arrow::arrow_shared Parquet::parquet_shared fmt::fmt nlohmann_json::nlohmann_json
  Threads::Threads)

# The sources under a folder. Most compile time goes to templates that a folder's files share, so
# each folder compiles as one unit. The sanitizers and clang-tidy take the library in three.
set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile each folder as one unit")
option(PARKA_LARGE_UNITS "Halves the time of a whole build, but slows a small one")
set(parser_folders "src/(base|types|keys|expr|format|metadata|input|sql/syntax|sql/translate)/")
set(front_folders "src/(catalog|sql|ingest|cli)/")
function(parka_sources out root)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${root}/*.cc)
  foreach(source IN LISTS found)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(NORMAL_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${folder} group)
    if(PARKA_LARGE_UNITS AND "${folder}/" MATCHES "^${parser_folders}")
      set(group parsers)
    elseif(PARKA_LARGE_UNITS AND "${folder}/" MATCHES "^${front_folders}")
      set(group front)
    elseif(PARKA_LARGE_UNITS AND folder MATCHES "^src/")
      set(group core)
    endif()
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set(${out} ${found} PARENT_SCOPE)
endfunction()
set(common_headers
  <algorithm> <atomic> <chrono> <filesystem> <functional> <map> <mutex> <optional> <set> <span>
  <thread> <unordered_map> <arrow/api.h> <arrow/io/api.h> <fmt/format.h> <fmt/ranges.h>)

# DuckDB, ICU, librdkafka, libpq and PDFium are not linked: their first use loads them.
cmake_path(SET toolchain NORMALIZE ${Arrow_DIR}/../../..)
set(CMAKE_BUILD_RPATH ${toolchain}/lib/python3.12/site-packages/pypdfium2_raw)
set(program_sources main.cc arguments.cc sql_command.cc ingest_commands.cc)
list(TRANSFORM program_sources PREPEND ${PROJECT_SOURCE_DIR}/src/cli/)
parka_sources(library_sources src)
list(REMOVE_ITEM library_sources ${program_sources})
add_library(parka_library STATIC ${library_sources})
target_link_libraries(parka_library PUBLIC parka_flags PRIVATE
  roaring::roaring OpenSSL::Crypto LibLZMA::LibLZMA simdjson::simdjson LibXml2::LibXml2
  $<LINK_ONLY:Azure::azure-storage-blobs> $<LINK_ONLY:Azure::azure-identity>
  ${ICONV_LIBRARY} ${ZIP_LIBRARY} ${ZSTD_LIBRARY} ${PROMETHEUS_LIBRARY} ${CMAKE_DL_LIBS}
  $<LINK_ONLY:aws-cpp-sdk-s3> $<LINK_ONLY:aws-cpp-sdk-core> $<LINK_ONLY:CURL::libcurl>)
target_precompile_headers(parka_library PRIVATE ${common_headers})
set_target_properties(parka_library PROPERTIES UNITY_BUILD_MODE GROUP)

# The linker keeps the first copy of each shared template, which must be the library's optimised one.
function(parka_link_library_first target)
  target_link_options(${target} PRIVATE
    LINKER:--whole-archive,$<TARGET_FILE:parka_library>,--no-whole-archive)
  target_link_libraries(${target} PRIVATE parka_library)
endfunction()

add_executable(parka ${program_sources})
# CLI11 takes far longer to optimise than it ever runs.
target_compile_options(parka PRIVATE -O0)
parka_link_library_first(parka)
target_link_libraries(parka PRIVATE CLI11::CLI11)

foreach(bench avro_bench running_bench stamp_bench)
  add_executable(${bench} EXCLUDE_FROM_ALL bench/${bench}.cc)
  target_link_libraries(${bench} PRIVATE parka_library)
endforeach()

add_subdirectory(python EXCLUDE_FROM_ALL)

if(PARKA_FUZZ)
  add_subdirectory(tests/fuzz)
endif()

find_package(GTest REQUIRED)
set(PARKA_TEST_FOLDERS ".*" CACHE STRING "A pattern for the folders of tests to build")
parka_sources(test_sources tests)
list(FILTER test_sources INCLUDE REGEX "/tests/(${PARKA_TEST_FOLDERS})/")
list(FILTER test_sources EXCLUDE REGEX "/tests/(fuzz|python)/")
add_executable(parka_tests EXCLUDE_FROM_ALL ${test_sources})
target_include_directories(parka_tests PRIVATE tests)
# Test bodies gain nothing from the optimiser and compile three times faster without it.
target_compile_options(parka_tests PRIVATE -O0 -Wno-dangling-else -fno-sanitize=undefined)
parka_link_library_first(parka_tests)
target_link_libraries(parka_tests PRIVATE GTest::gmock GTest::gtest_main)
target_precompile_headers(parka_tests PRIVATE ${common_headers} <gmock/gmock.h> <gtest/gtest.h>)
set_target_properties(parka_tests PROPERTIES UNITY_BUILD_MODE GROUP)
