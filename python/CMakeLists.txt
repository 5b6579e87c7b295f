# What the packages hold, from the objects that build/parka is made of. tools/package.py lays it out.

parka_sources(bridge_sources native)
list(FILTER bridge_sources EXCLUDE REGEX "/module\\.cc$")
add_library(parka_bridge STATIC ${bridge_sources})
# A precompiled header is used only under the same definitions, and simdjson adds one.
target_link_libraries(parka_bridge PRIVATE parka_flags simdjson::simdjson)
target_precompile_headers(parka_bridge REUSE_FROM parka_library)
set_target_properties(parka_bridge PROPERTIES UNITY_BUILD_MODE GROUP)

# The packaged program and the Python module both call into libparka.so.
file(CONFIGURE OUTPUT empty.cc CONTENT "")
add_library(parka_shared SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.cc)
parka_link_library_first(parka_shared)
# The library's calls stay with its own optimised templates, whatever the caller's copies are.
target_link_options(parka_shared PRIVATE LINKER:-Bsymbolic-functions,--no-undefined)
set_target_properties(parka_shared PROPERTIES OUTPUT_NAME parka)

add_executable(parka_program $<TARGET_OBJECTS:parka>)
target_link_libraries(parka_program PRIVATE parka_shared parka_flags CLI11::CLI11)
set_target_properties(parka_program PROPERTIES OUTPUT_NAME parka)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(version.cmake COMPATIBILITY SameMinorVersion)

# One wheel serves every Python from 3.11 on, with a module for 3.11 and one for the stable ABI.
set(nanobind ${toolchain}/lib/python3.12/site-packages/nanobind)
function(parka_module target python_headers suffix)
  add_library(${target} MODULE native/module.cc ${nanobind}/src/nb_combined.cpp)
  target_include_directories(${target} SYSTEM PRIVATE
    ${python_headers} ${nanobind}/include ${nanobind}/ext/robin_map/include)
  target_compile_definitions(${target} PRIVATE NB_DOMAIN=parka NB_COMPACT_ASSERTIONS ${ARGN})
  target_compile_options(${target} PRIVATE -Og -fvisibility=hidden -fno-strict-aliasing)
  target_link_libraries(${target} PRIVATE parka_bridge parka_shared parka_flags)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME _native PREFIX "" SUFFIX ${suffix} UNITY_BUILD OFF)
endfunction()
parka_module(parka_python311 ${toolchain}/../python311/include/python3.11
  .cpython-311-x86_64-linux-gnu.so)
parka_module(parka_abi3 ${toolchain}/include/python3.12 .abi3.so Py_LIMITED_API=0x030C0000)

add_custom_target(parka_packages DEPENDS parka_program parka_python311 parka_abi3)
