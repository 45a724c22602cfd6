# One test program for each folder, which mirror src/. tests/helpers is shared by all of them.

if(CMAKE_CROSSCOMPILING)
  # Debian's libraries are for this machine, but it ships their sources too.
  set(INSTALL_GTEST OFF)
  add_subdirectory(/usr/src/googletest googletest EXCLUDE_FROM_ALL SYSTEM)
  target_compile_options(gtest PRIVATE -O0)
  target_compile_options(gmock PRIVATE -O0)
else()
  find_package(GTest REQUIRED)
endif()

file(GLOB helper_sources CONFIGURE_DEPENDS helpers/*.cpp)
add_library(ulna_test_helpers STATIC ${helper_sources})
target_include_directories(ulna_test_helpers PUBLIC .)
target_link_libraries(ulna_test_helpers PUBLIC ulna_internal GTest::gmock)

foreach(area base ops builder passes memory backends runtime)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${area}/*.cpp)
  if(sources)
    add_executable(${area}_test ${sources})
    ulna_compile_by_folder(${area}_test)
    # Optimising the assertions would take longer than running them.
    target_compile_options(${area}_test PRIVATE -O0)
    target_link_libraries(${area}_test PRIVATE ulna_test_helpers GTest::gtest_main)
  endif()
endforeach()

foreach(area base ops builder passes memory runtime)
  add_test(NAME ${area} COMMAND ${area}_test)
endforeach()

# The kernels' tests take longer than all the rest, so they run in parts, side by side.
foreach(part RANGE 3)
  add_test(NAME backends_${part} COMMAND backends_test)
  set_tests_properties(backends_${part} PROPERTIES
                       ENVIRONMENT "GTEST_TOTAL_SHARDS=4;GTEST_SHARD_INDEX=${part}")
endforeach()

# It spends its time in the driver's compiler, so only a quick part runs here, and no part under the
# sanitizers. scripts/test_opencl.sh runs all of it.
if(NOT CMAKE_BUILD_TYPE STREQUAL Sanitize)
  file(GLOB sources CONFIGURE_DEPENDS opencl/*.cpp)
  add_executable(opencl_test ${sources})
  target_link_libraries(opencl_test PRIVATE ulna_test_helpers GTest::gtest_main)
  target_compile_definitions(opencl_test PRIVATE ULNA_EXAMPLES="${PROJECT_SOURCE_DIR}/examples")
  ulna_compile_by_folder(opencl_test)
  target_compile_options(opencl_test PRIVATE -O0)
  add_test(NAME opencl COMMAND opencl_test)

  # A second driver, whose front end the open drivers for Mali and Adreno share.
  find_file(ULNA_RUSTICL rusticl.icd PATHS /etc/OpenCL/vendors)
  if(ULNA_RUSTICL)
    add_test(NAME opencl_rusticl COMMAND opencl_test
      --gtest_filter=*.Pools:*.Gathers:*.Softmaxes:*.Attention:*.BoundedAttention:*.AGatedLayer*:*/gemm_direct:OpenclImages.Hold*:OpenclTensors.*:*.TensorsMayBeOnEitherSide)
    set_tests_properties(opencl_rusticl PROPERTIES
      ENVIRONMENT "OCL_ICD_VENDORS=${ULNA_RUSTICL};RUSTICL_ENABLE=llvmpipe;LP_CL=1")
  endif()
endif()

target_compile_definitions(runtime_test PRIVATE ULNA_EXAMPLES="${PROJECT_SOURCE_DIR}/examples")
if(CMAKE_BUILD_TYPE STREQUAL Sanitize)
  # An OpenCL driver's leaks are not Ulna's, so the loader is shown none.
  set_tests_properties(runtime PROPERTIES ENVIRONMENT OCL_ICD_VENDORS=${CMAKE_CURRENT_BINARY_DIR})
endif()

if(NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(embedding)
  add_subdirectory(fuzz)
  if(TARGET ulna_c)
    add_subdirectory(c)
  endif()
endif()
if(TARGET ulna_litert)
  add_library(litert_probe MODULE litert/probe.cpp)
  target_link_libraries(litert_probe PRIVATE ulna_litert_tables)
  target_compile_options(litert_probe PRIVATE -O0)
endif()
if(TARGET ulna_armnn)
  add_subdirectory(armnn)
endif()
