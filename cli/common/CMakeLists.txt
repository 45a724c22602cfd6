# Text, files and arrays, for the command and for the other programs over the public API.

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ulna_common STATIC EXCLUDE_FROM_ALL ${sources})
ulna_compile_by_folder(ulna_common)
target_include_directories(ulna_common PUBLIC . ${PROJECT_SOURCE_DIR}/include)
ulna_require_header(ulna_common fmt/core.h libfmt-dev)
ulna_require_header(ulna_common nlohmann/json.hpp nlohmann-json3-dev)

# It must be the first to include fmt.
set_source_files_properties(text.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
