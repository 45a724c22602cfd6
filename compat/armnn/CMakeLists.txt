file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
add_library(ulna_armnn SHARED ${sources})
add_library(ulna::armnn ALIAS ulna_armnn)
ulna_compile_by_folder(ulna_armnn)
target_include_directories(ulna_armnn PUBLIC
                           $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/ulna-armnn>)
target_link_libraries(ulna_armnn PRIVATE ulna_support ${CMAKE_DL_LIBS} PUBLIC ulna::ulna)
target_include_directories(ulna_armnn SYSTEM PRIVATE ${ULNA_INCLUDE_opencl_c_headers}
                           ${ULNA_INCLUDE_libflatbuffers_dev} ${ULNA_INCLUDE_libprotozero_dev}
                           ${PROJECT_BINARY_DIR}/src/generated)
# Of the engine's sources it has only TFLite's schema, whose header the engine's build makes.
add_dependencies(ulna_armnn ulna_objects)
# Otherwise FlexBuffers' parsing of numbers in text needs libflatbuffers.
target_compile_definitions(ulna_armnn PRIVATE FLATBUFFERS_LOCALE_INDEPENDENT=0)

# Arm NN's headers mark nothing for export, so the namespaces decide.
set_target_properties(ulna_armnn PROPERTIES CXX_VISIBILITY_PRESET default)
target_link_options(ulna_armnn PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# It only describes networks and passes runs on.
target_compile_options(ulna_armnn PRIVATE $<$<CONFIG:Release>:-Os>)

if(ULNA_BUILD_CLI)
  add_executable(ExecuteNetwork execute_network/main.cpp execute_network/execute.cpp)
  set_target_properties(ExecuteNetwork PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  ulna_require_header(ExecuteNetwork CLI/CLI.hpp libcli11-dev)
  target_link_libraries(ExecuteNetwork PRIVATE ulna_support ulna::armnn)
  set_source_files_properties(execute_network/main.cpp PROPERTIES COMPILE_OPTIONS -O0)
endif()
