# Run while a wheel is installed. It copies `libraries`, and all that they load but the C library,
# into the package, each with Debian's statement of its licence. As files of their own they can be
# replaced, as the LGPL asks.

file(GET_RUNTIME_DEPENDENCIES LIBRARIES ${libraries} RESOLVED_DEPENDENCIES_VAR dependencies
     PRE_EXCLUDE_REGEXES "^ld-" "^lib(c|dl|m|mvec|pthread|rt)\\.so")

foreach(library ${libraries} ${dependencies})
  file(REAL_PATH ${library} file)
  execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${file} OUTPUT_VARIABLE headers
                  COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX REPLACE ".*SONAME +([^\n]+).*" "\\1" soname "${headers}")
  file(INSTALL ${file} DESTINATION ${CMAKE_INSTALL_PREFIX}/ulna RENAME ${soname})

  cmake_path(GET file FILENAME name)
  execute_process(COMMAND dpkg-query --search */${name} OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX MATCH "^[^:]+" package "${owner}")
  string(REGEX REPLACE "\\.so.*" ".copyright" licence ${soname})
  file(REAL_PATH /usr/share/doc/${package}/copyright statement)
  file(INSTALL ${statement} DESTINATION ${CMAKE_INSTALL_PREFIX}/ulna RENAME ${licence} OPTIONAL)
endforeach()
