# libulna_onnxruntime.so, the plug-in provider for ONNX Runtime. It links nothing of that host's.

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ulna_onnxruntime MODULE ${sources})
ulna_compile_by_folder(ulna_onnxruntime)
target_include_directories(ulna_onnxruntime PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(ulna_onnxruntime PRIVATE ulna::ulna)
ulna_require_header(ulna_onnxruntime protozero/pbf_writer.hpp libprotozero-dev)
target_link_options(ulna_onnxruntime PRIVATE
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# It only describes graphs and passes runs on.
target_compile_options(ulna_onnxruntime PRIVATE $<$<CONFIG:Release>:-Os>)
set_target_properties(ulna_onnxruntime PROPERTIES INSTALL_RPATH $ORIGIN)

if(ULNA_BUILD_PYTHON)
  # Where `ulna.onnxruntime_provider_path` looks for it.
  set_target_properties(ulna_onnxruntime PROPERTIES
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python/ulna)
endif()
