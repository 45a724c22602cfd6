# Embeds the kernels' source in the library, as a table of file names and texts.

file(GLOB opencl_kernels CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cl)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${opencl_kernels})

set(table "")
foreach(path IN LISTS opencl_kernels)
  get_filename_component(name ${path} NAME_WE)
  file(READ ${path} text)
  # Comments and alignment are a third of the text. Lines keep their numbers, for a compiler's log.
  string(REGEX REPLACE " *//[^\n]*" "" text "${text}")
  string(REGEX REPLACE "  +" " " text "${text}")
  string(APPEND table "{\"${name}\", R\"opencl(#line 1 \"${name}.cl\"\n${text})opencl\"},\n")
endforeach()
file(CONFIGURE OUTPUT opencl/kernel_files.inc CONTENT "@table@" @ONLY)
target_include_directories(ulna_objects PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/opencl)
ulna_require_header(ulna_objects CL/cl.h opencl-c-headers)
