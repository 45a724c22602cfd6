file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(ulna_command ${sources})
ulna_compile_by_folder(ulna_command)
set_target_properties(ulna_command PROPERTIES OUTPUT_NAME ulna
                                              RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
ulna_require_header(ulna_command CLI/CLI.hpp libcli11-dev)
ulna_require_header(ulna_command libexif/exif-data.h libexif-dev)
ulna_require_header(ulna_command sndfile.h libsndfile1-dev)
ulna_require_header(ulna_command stb/stb_image.h libstb-dev)
target_link_libraries(ulna_command PRIVATE ulna_support ulna::ulna exif sndfile)

# Parsing flags takes no time, but optimising CLI11 does.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)

# It must be the first to include its library.
set_source_files_properties(stb_image.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
