# Compiles the TFLite schemas to headers in the build folder.

find_program(ULNA_FLATC flatc)
if(NOT ULNA_FLATC)
  message(FATAL_ERROR "flatc was not found. Install flatbuffers-compiler, or run scripts/setup.sh.")
endif()

set(schema_folder ${CMAKE_CURRENT_BINARY_DIR}/generated)
foreach(name schema model_card)
  set(schema ${CMAKE_CURRENT_LIST_DIR}/${name}.fbs)
  add_custom_command(
    OUTPUT ${schema_folder}/${name}_generated.h
    COMMAND ${ULNA_FLATC} --cpp --scoped-enums --no-warnings -o ${schema_folder} ${schema}
    DEPENDS ${schema}
    VERBATIM)
  target_sources(ulna_objects PRIVATE ${schema_folder}/${name}_generated.h)
endforeach()
target_include_directories(ulna_objects SYSTEM PRIVATE ${schema_folder})

# Otherwise FlexBuffers' parsing of numbers in text, which Ulna never uses, needs libflatbuffers.
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/flex_options.cpp PROPERTIES
                            COMPILE_DEFINITIONS FLATBUFFERS_LOCALE_INDEPENDENT=0)
