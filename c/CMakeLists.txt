# The C API is a library of its own, so that its soname can stay while libulna's changes.

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ulna_c SHARED ${sources})
add_library(ulna::c ALIAS ulna_c)
ulna_compile_by_folder(ulna_c)
set_target_properties(ulna_c PROPERTIES OUTPUT_NAME ulna-c SOVERSION 1)
target_include_directories(ulna_c PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(ulna_c PRIVATE ulna::ulna)
target_link_options(ulna_c PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
