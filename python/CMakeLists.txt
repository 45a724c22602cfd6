# The package is python/ulna plus the extension module `ulna._native`. It is laid out in
# <build>/python/ulna, so it can be imported without being installed.

# The module keeps to the stable ABI only where a wheel asks for that, as the portable one does.
find_package(Python 3.11 REQUIRED
             COMPONENTS Interpreter Development.Module NumPy ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_DIR OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(ulna_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
ulna_compile_by_folder(ulna_python)
target_link_libraries(ulna_python PRIVATE ulna::ulna Python::NumPy)

set(package ${CMAKE_CURRENT_BINARY_DIR}/ulna)
set_target_properties(ulna_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})

file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS ulna/*.py ulna/*.pyi ulna/py.typed)
foreach(module ${modules})
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
endforeach()
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/ulna/compat ${package}/compat SYMBOLIC)
