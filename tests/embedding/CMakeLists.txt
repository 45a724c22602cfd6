add_library(mock_plugin SHARED mock_plugin.c)
target_include_directories(mock_plugin PRIVATE ${PROJECT_SOURCE_DIR}/include)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(embedding_test ${sources})
ulna_compile_by_folder(embedding_test)
target_compile_options(embedding_test PRIVATE -O0)
target_link_libraries(embedding_test PRIVATE ulna_test_helpers mock_plugin GTest::gtest_main)
target_compile_definitions(embedding_test PRIVATE
                           ULNA_EXAMPLES="${PROJECT_SOURCE_DIR}/examples"
                           ULNA_MOCK_PLUGIN="$<TARGET_FILE:mock_plugin>"
                           ULNA_SAMPLE_PLUGIN="$<TARGET_FILE:dense>"
                           ULNA_NO_PLUGIN="$<TARGET_FILE:no_plugin>")
add_library(no_plugin MODULE mock_plugin.c)
target_include_directories(no_plugin PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(no_plugin PRIVATE ulna_plugin=misspelt)
add_dependencies(embedding_test dense no_plugin)

add_test(NAME embedding COMMAND embedding_test)
# An OpenCL driver's leaks and threads are not Ulna's, so the loader is shown none.
set_tests_properties(embedding PROPERTIES ENVIRONMENT OCL_ICD_VENDORS=${CMAKE_CURRENT_BINARY_DIR})
