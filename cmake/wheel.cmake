# What a wheel holds beside the Python sources: the libraries and the extension module inside the
# package, and the command among the scripts.

set_target_properties(ulna_python PROPERTIES INSTALL_RPATH $ORIGIN)
install(TARGETS ulna ulna_python LIBRARY DESTINATION ulna)
foreach(host ulna_litert ulna_onnxruntime)
  if(TARGET ${host})
    install(TARGETS ${host} LIBRARY DESTINATION ulna)
  endif()
endforeach()

# The way from the scripts to the package depends on where pip puts them: an environment or
# --user, Debian's /usr/local, a lib64 system, or --target. The last is for a wheel that is only
# unpacked, as auditwheel has it, and leads nowhere from a folder that has no `scripts` beside it.
find_package(Python REQUIRED COMPONENTS Interpreter)
set(last_minor ${Python_VERSION_MINOR})
if(SKBUILD_SABI_COMPONENT)
  # The wheel serves later Pythons too. There is one a year, and a search path has no wildcards.
  set(last_minor 30)
endif()
set(search_path "")
foreach(minor RANGE ${Python_VERSION_MINOR} ${last_minor})
  list(APPEND search_path lib/python3.${minor}/site-packages lib/python3.${minor}/dist-packages
                          lib64/python3.${minor}/site-packages)
endforeach()
list(APPEND search_path . scripts/../..)
list(TRANSFORM search_path REPLACE "(.+)" "$ORIGIN/../\\1/ulna")
set_target_properties(ulna_command PROPERTIES INSTALL_RPATH "${search_path}")
install(TARGETS ulna_command DESTINATION ${SKBUILD_SCRIPTS_DIR})

# A plain Debian lacks libexif and libsndfile, which the command needs, and the codecs that the
# latter needs. Unlike a RUNPATH, the command's RPATH also holds for what its libraries load.
target_link_options(ulna_command PRIVATE LINKER:--disable-new-dtags)
find_library(ULNA_EXIF exif REQUIRED)
find_library(ULNA_SNDFILE sndfile REQUIRED)
install(CODE "set(libraries [[${ULNA_EXIF};${ULNA_SNDFILE}]])\nset(CMAKE_OBJDUMP [[${CMAKE_OBJDUMP}]])")
install(SCRIPT ${CMAKE_CURRENT_LIST_DIR}/wheel_libraries.cmake)

set(ULNA_LICENCES "" CACHE PATH "A folder with the licences of what else a portable wheel holds")
if(ULNA_LICENCES)
  install(DIRECTORY ${ULNA_LICENCES}/ DESTINATION ulna/licences)
endif()
