# Text, files and arrays, for the command and for the other programs over the public API.

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ulna_support STATIC EXCLUDE_FROM_ALL ${sources})
ulna_compile_by_folder(ulna_support)
target_include_directories(ulna_support PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
ulna_require_header(ulna_support fmt/core.h libfmt-dev)
ulna_require_header(ulna_support nlohmann/json.hpp nlohmann-json3-dev)

# It must be the first to include fmt.
set_source_files_properties(text.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
