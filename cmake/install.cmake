# What `cmake --install` gives: headers, libraries, commands, and the files for CMake and pkg-config.

include(CMakePackageConfigHelpers)

install(TARGETS ulna EXPORT ulna)
install(DIRECTORY include/ulna TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/ulna)
install(EXPORT ulna NAMESPACE ulna:: FILE ulna-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(ulna-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/ulna-config-version.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH prefix_from_pc_file ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
configure_file(cmake/ulna.pc.in ulna.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/ulna.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(TARGET ulna_c)
  set_target_properties(ulna_c PROPERTIES EXPORT_NAME c INSTALL_RPATH $ORIGIN)
  install(TARGETS ulna_c EXPORT ulna)
  configure_file(cmake/ulna-c.pc.in ulna-c.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/ulna-c.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()

if(TARGET ulna_armnn)
  set_target_properties(ulna_armnn PROPERTIES EXPORT_NAME armnn INSTALL_RPATH $ORIGIN)
  install(TARGETS ulna_armnn EXPORT ulna)
  # In a folder of their own, so that Arm NN's can be installed too.
  install(DIRECTORY compat/armnn/include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/ulna-armnn)
  configure_file(cmake/ulna-armnn.pc.in ulna-armnn.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/ulna-armnn.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()

foreach(host ulna_litert ulna_onnxruntime)
  if(TARGET ${host})
    install(TARGETS ${host} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
  endif()
endforeach()

# Releases are compatible in source, not in binary form, so each minor one has its own soname.
foreach(library ulna ulna_armnn)
  if(TARGET ${library})
    set_target_properties(${library} PROPERTIES VERSION ${PROJECT_VERSION}
                          SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  endif()
endforeach()

file(RELATIVE_PATH library_dir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
foreach(program ulna_command ExecuteNetwork)
  if(TARGET ${program})
    set_target_properties(${program} PROPERTIES INSTALL_RPATH $ORIGIN/${library_dir})
    install(TARGETS ${program})
  endif()
endforeach()
