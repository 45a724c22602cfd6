# Compiler settings for every target of this project.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# The kernels are vectorised and unrolled by hand, so -O3 would only add build time and size.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

# Integer ops give the same bytes everywhere only if no multiply is fused with an add unasked.
add_compile_options(-Wall -Wextra -ffp-contract=off)
# g++ would clear and copy small structs with string instructions, which are slow to start.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-mstringop-strategy=libcall>)
endif()
# A new op must have its case in every switch over OpId.
add_compile_options(-Werror=switch)

find_program(ULNA_CCACHE ccache)
if(ULNA_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER
      ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${ULNA_CCACHE})
endif()

# Stops with the name of the Debian package to install if a header is missing.
function(ulna_require_header target header package)
  string(MAKE_C_IDENTIFIER "ULNA_INCLUDE_${package}" directory)
  find_path(${directory} ${header})
  if(NOT ${directory})
    message(FATAL_ERROR "<${header}> was not found. Install ${package}, or run scripts/setup.sh.")
  endif()
  target_include_directories(${target} SYSTEM PUBLIC ${${directory}})
endfunction()

# Most of a compiler's time on a small file goes into its headers, so a whole build is several times
# faster with each folder as one unit. That needs a folder's private names to be distinct.
function(ulna_compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD "${ULNA_UNITY_BUILD}" UNITY_BUILD_MODE GROUP)
  if(ULNA_UNITY_BUILD)
    # g++ takes every included source for a header, where an unnamed namespace would be a mistake.
    target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  endif()
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER "${folder}" group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP "${group}")
  endforeach()
endfunction()

# For folders, under the current one, of a target that is compiled by folder.
function(ulna_optimise_for_size target)
  foreach(folder ${ARGN})
    cmake_path(APPEND CMAKE_CURRENT_SOURCE_DIR ${folder} OUTPUT_VARIABLE path)
    cmake_path(RELATIVE_PATH path BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER "${path}" group)
    set_property(SOURCE ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.dir/Unity/unity_${group}_cxx.cxx
                 APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
  endforeach()
endfunction()
