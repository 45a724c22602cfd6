# Compiles the TFLite schema to a header in the build folder.

find_program(ULNA_FLATC flatc)
if(NOT ULNA_FLATC)
  message(FATAL_ERROR "flatc was not found. Install flatbuffers-compiler, or run scripts/setup.sh.")
endif()

set(schema ${CMAKE_CURRENT_LIST_DIR}/schema.fbs)
set(schema_folder ${CMAKE_CURRENT_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${schema_folder}/schema_generated.h
  COMMAND ${ULNA_FLATC} --cpp --scoped-enums --no-warnings -o ${schema_folder} ${schema}
  DEPENDS ${schema}
  VERBATIM)
target_sources(ulna_objects PRIVATE ${schema_folder}/schema_generated.h)
target_include_directories(ulna_objects SYSTEM PRIVATE ${schema_folder})

# Otherwise FlexBuffers' parsing of numbers in text, which Ulna never uses, needs libflatbuffers.
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/flex_options.cpp PROPERTIES
                            COMPILE_DEFINITIONS FLATBUFFERS_LOCALE_INDEPENDENT=0)
