# `ulna_internal` is the whole engine with its private headers, which only the tests use.
# `ulna` is the shared library, which exports include/ulna and nothing else.

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/backends/cpu/kernels/")
add_library(ulna_objects OBJECT ${sources})
ulna_compile_by_folder(ulna_objects)
# It must be the first to include fmt.
set_source_files_properties(base/error.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                                                      COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
# Its JSON library is slow to compile, and need not be fast.
set_source_files_properties(runtime/trace.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                                                         COMPILE_OPTIONS -Os)
target_include_directories(ulna_objects PUBLIC ${PROJECT_SOURCE_DIR}/include .)
set_source_files_properties(runtime/runtime.cpp PROPERTIES
                            COMPILE_DEFINITIONS ULNA_VERSION="${PROJECT_VERSION}")
ulna_require_header(ulna_objects fmt/core.h libfmt-dev)
ulna_require_header(ulna_objects protozero/pbf_reader.hpp libprotozero-dev)
ulna_require_header(ulna_objects flatbuffers/flatbuffers.h libflatbuffers-dev)
ulna_require_header(ulna_objects nlohmann/json.hpp nlohmann-json3-dev)
ulna_require_header(ulna_objects xxhash.h libxxhash-dev)
# The library is held to 5 MB. These folders run once for a model or a plan, or wait for a driver.
ulna_optimise_for_size(ulna_objects backends/opencl backends/opencl/layers backends/plugin formats
                       formats/builder formats/ulna platform runtime/feedback)
target_compile_options(ulna_objects PRIVATE -ffunction-sections
                       $<$<CXX_COMPILER_ID:GNU>:-falign-functions=1 -falign-jumps=1>)
set(objects $<TARGET_OBJECTS:ulna_objects>)

include(formats/tflite/schema.cmake)
include(backends/common/fingerprint.cmake)
include(backends/cpu/kernels/kernels.cmake)
include(backends/opencl/kernels/kernels.cmake)

find_package(Threads REQUIRED)

# The engine's allocations are counted against the model's limits; see base/metered_new.cpp. That
# needs operator delete to be told sizes, which Clang does unasked only from version 19.
set(metered_new LINKER:--wrap=_Znwm,--wrap=_ZnwmRKSt9nothrow_t,--wrap=_ZdlPvm)
set(sized_delete $<$<COMPILE_LANG_AND_ID:CXX,Clang>:-fsized-deallocation>)
target_compile_options(ulna_objects PRIVATE ${sized_delete})

add_library(ulna_internal STATIC EXCLUDE_FROM_ALL ${objects})
target_include_directories(ulna_internal PUBLIC ${PROJECT_SOURCE_DIR}/include .)
target_link_libraries(ulna_internal PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(ulna_internal INTERFACE ${sized_delete})
target_link_options(ulna_internal INTERFACE ${metered_new})

add_library(ulna SHARED ${objects})
add_library(ulna::ulna ALIAS ulna)
target_compile_features(ulna PUBLIC cxx_std_20)
target_include_directories(ulna PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                       $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(ulna PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(ulna PRIVATE ${metered_new})
target_link_options(ulna PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# The library's calls to its own exported functions need no lookup, and may be inlined.
target_compile_options(ulna_objects PRIVATE -fno-semantic-interposition)
target_link_options(ulna PRIVATE LINKER:-Bsymbolic-functions LINKER:--gc-sections)
# Packed relocations are 100 kB smaller and quicker to load. The portable packages' glibc lacks them.
include(CheckCXXSourceCompiles)
check_cxx_source_compiles("#include <features.h>
  static_assert(__GLIBC_PREREQ(2, 36));
  int main() {}" ULNA_HAS_PACKED_RELOCATIONS)
if(ULNA_HAS_PACKED_RELOCATIONS AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_link_options(ulna PRIVATE LINKER:-z,pack-relative-relocs)
endif()
