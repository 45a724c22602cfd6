# Writes a hash of the library's sources, as a string literal. Prepared parts of saved models are
# keyed by it, so that no build takes those of another, and no one need remember to raise a number.

if(CMAKE_SCRIPT_MODE_FILE)
  set(hashes "")
  foreach(path IN LISTS FILES)
    file(SHA256 ${path} hash)
    string(APPEND hashes ${hash})
  endforeach()
  string(SHA256 fingerprint "${hashes}")
  file(WRITE ${OUTPUT} "\"${fingerprint}\"\n")
  return()
endif()

file(GLOB_RECURSE fingerprinted RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cpp *.hpp)
set(fingerprint ${CMAKE_CURRENT_BINARY_DIR}/fingerprint/fingerprint.inc)
add_custom_command(
  OUTPUT ${fingerprint}
  COMMAND ${CMAKE_COMMAND} "-DFILES=${fingerprinted}" -DOUTPUT=${fingerprint}
          -P ${CMAKE_CURRENT_LIST_FILE}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS ${fingerprinted}
  VERBATIM)
target_sources(ulna_objects PRIVATE ${fingerprint})
target_include_directories(ulna_objects PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/fingerprint)
# It is compiled again after every edit.
set_source_files_properties(backends/common/prepared.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
