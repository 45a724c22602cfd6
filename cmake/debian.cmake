# `cpack --preset deb` makes one package of all that is installed.

set(CPACK_PACKAGE_CONTACT "The Ulna developers")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "ocl-icd-libopencl1, opencl-c-headers")
set(CPACK_STRIP_FILES ON)
include(CPack)
