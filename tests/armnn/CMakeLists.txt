# `portable` uses only what Arm NN 20.08 has, so that tests/python/test_armnn.py can hold the two
# against each other.
add_executable(portable_on_ulna portable.cpp)
target_link_libraries(portable_on_ulna PRIVATE ulna::armnn)
target_compile_options(portable_on_ulna PRIVATE -O0)

find_library(ULNA_ARMNN armnn)
find_library(ULNA_ARMNN_PARSER armnnTfLiteParser)
if(ULNA_ARMNN AND ULNA_ARMNN_PARSER)
  add_executable(portable_on_armnn portable.cpp)
  target_link_libraries(portable_on_armnn PRIVATE ${ULNA_ARMNN} ${ULNA_ARMNN_PARSER})
  target_compile_options(portable_on_armnn PRIVATE -O0 -Wno-deprecated-declarations)
  set_target_properties(portable_on_armnn PROPERTIES CXX_STANDARD 14 EXPORT_COMPILE_COMMANDS OFF)
endif()

add_executable(armnn_test layers_test.cpp runtime_test.cpp cl_tensor_test.cpp)
ulna_compile_by_folder(armnn_test)
ulna_require_header(armnn_test CL/opencl.hpp opencl-clhpp-headers)
target_compile_options(armnn_test PRIVATE -O0)
target_compile_definitions(armnn_test PRIVATE ULNA_EXAMPLES="${PROJECT_SOURCE_DIR}/examples")
target_link_libraries(armnn_test PRIVATE ulna::armnn :libOpenCL.so.1 GTest::gmock GTest::gtest_main)
add_test(NAME armnn COMMAND armnn_test)
