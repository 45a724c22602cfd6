# The toolchain of the portable packages: g++ with glibc 2.28, for the architecture that ULNA_ARCH
# names. scripts/package.sh sets that, and fills the folder ULNA_PACKAGING.

set(arch $ENV{ULNA_ARCH})
set(tools $ENV{ULNA_PACKAGING}/tools)
set(libraries $ENV{ULNA_PACKAGING}/${arch}/libraries)

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR ${arch})
set(CMAKE_C_COMPILER ${tools}/bin/${arch}-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${tools}/bin/${arch}-conda-linux-gnu-g++)
set(CMAKE_CXX_FLAGS_INIT -Werror)
set(CMAKE_INSTALL_LIBDIR lib CACHE PATH "")

# This system's own headers and libraries must stay out of sight, since they are for a newer glibc.
set(CMAKE_FIND_ROOT_PATH ${libraries} ${tools})
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_PREFIX_PATH /)
set(ULNA_FLATC ${tools}/bin/flatc CACHE FILEPATH "")

# scripts/package_toolchain.sh says why libstdc++ is split.
set(CMAKE_CXX_STANDARD_LIBRARIES_INIT "${libraries}/lib/libstdc++-private.a -lgcc")
foreach(kind EXE MODULE SHARED)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-pthread -L${libraries}/lib -Wl,--exclude-libs,ALL,--gc-sections")
endforeach()
