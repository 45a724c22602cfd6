# `portable` builds against Arm NN 20.08 and 23.08 too, so that tests/python/test_armnn.py can hold
# Ulna against the one that is installed.
add_executable(portable_on_ulna portable.cpp)
target_link_libraries(portable_on_ulna PRIVATE ulna::armnn)
target_compile_options(portable_on_ulna PRIVATE -O0)

find_library(ULNA_ARMNN armnn)
find_library(ULNA_ARMNN_PARSER armnnTfLiteParser)
find_library(ULNA_ARMNN_SERIALIZER armnnSerializer)
if(ULNA_ARMNN AND ULNA_ARMNN_PARSER AND ULNA_ARMNN_SERIALIZER)
  add_executable(portable_on_armnn portable.cpp)
  target_link_libraries(portable_on_armnn PRIVATE ${ULNA_ARMNN} ${ULNA_ARMNN_PARSER}
                        ${ULNA_ARMNN_SERIALIZER})
  target_compile_definitions(portable_on_armnn PRIVATE ON_ARMNN)
  target_compile_options(portable_on_armnn PRIVATE -O0 -Wno-deprecated-declarations)
  set_target_properties(portable_on_armnn PROPERTIES CXX_STANDARD 14 EXPORT_COMPILE_COMMANDS OFF)
endif()

# It looks at layers that no public call would run alone, so it has the library's objects.
add_executable(parsed parsed.cpp $<TARGET_OBJECTS:ulna_armnn>)
target_include_directories(parsed PRIVATE ${PROJECT_SOURCE_DIR}/compat/armnn/include)
target_link_libraries(parsed PRIVATE ulna_support ulna::ulna ${CMAKE_DL_LIBS})
target_compile_options(parsed PRIVATE -O0)
# The example backend must find those, and not the library's.
set_target_properties(parsed PROPERTIES ENABLE_EXPORTS ON CXX_VISIBILITY_PRESET default)

add_subdirectory(${PROJECT_SOURCE_DIR}/examples/armnn_backend example)
target_compile_options(Ulna_Example_backend PRIVATE -O0)
target_compile_options(use_backend PRIVATE -O0)

add_executable(armnn_test layers_test.cpp runtime_test.cpp backend_test.cpp cl_tensor_test.cpp)
ulna_compile_by_folder(armnn_test)
ulna_require_header(armnn_test CL/opencl.hpp opencl-clhpp-headers)
target_compile_options(armnn_test PRIVATE -O0)
target_compile_definitions(armnn_test PRIVATE ULNA_EXAMPLES="${PROJECT_SOURCE_DIR}/examples")
target_link_libraries(armnn_test PRIVATE ulna::armnn :libOpenCL.so.1 GTest::gmock GTest::gtest_main)
add_test(NAME armnn COMMAND armnn_test)
