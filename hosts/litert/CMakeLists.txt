# libulna_litert.so, an external delegate for LiteRT. It links nothing of LiteRT's.

# What turns the host's structs into a TFLite file's tables. The test of their layout links it too.
add_library(ulna_litert_tables OBJECT operation.cpp parameters.cpp tables.cpp)
target_link_libraries(ulna_litert_tables PUBLIC ulna_support ulna::ulna)
ulna_require_header(ulna_litert_tables flatbuffers/flatbuffers.h libflatbuffers-dev)
target_include_directories(ulna_litert_tables SYSTEM PUBLIC ${PROJECT_BINARY_DIR}/src/generated)
add_dependencies(ulna_litert_tables ulna_objects)

add_library(ulna_litert SHARED claim.cpp delegate.cpp part.cpp settings.cpp)
target_link_libraries(ulna_litert PRIVATE ulna_litert_tables ${CMAKE_DL_LIBS})
target_link_options(ulna_litert PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(ulna_litert PROPERTIES INSTALL_RPATH $ORIGIN)

foreach(target ulna_litert_tables ulna_litert)
  set_target_properties(${target} PROPERTIES UNITY_BUILD "${ULNA_UNITY_BUILD}")
  # It only describes graphs and passes runs on.
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-Os>)
endforeach()

if(ULNA_BUILD_PYTHON)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/python/ulna)
  file(CREATE_LINK ${CMAKE_CURRENT_BINARY_DIR}/libulna_litert.so
       ${PROJECT_BINARY_DIR}/python/ulna/libulna_litert.so SYMBOLIC)
endif()
