# In C99, as its users write it. tests/python/test_c_api.py has the cases that need other models.
add_executable(c_test api_test.c)
set_target_properties(c_test PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
# The sanitizers are among the flags of C++, and the program must be linked with them.
set_target_properties(c_test PROPERTIES LINKER_LANGUAGE CXX)
target_compile_options(c_test PRIVATE -pedantic-errors)
target_link_libraries(c_test PRIVATE ulna::c)
add_dependencies(c_test dense)

add_test(NAME c COMMAND c_test ${PROJECT_SOURCE_DIR}/examples/digits/digits.onnx $<TARGET_FILE:dense>)
# An OpenCL driver's leaks and threads are not Ulna's, so the loader is shown none.
set_tests_properties(c PROPERTIES ENVIRONMENT OCL_ICD_VENDORS=${CMAKE_CURRENT_BINARY_DIR})
