# `operator_docs` writes docs/operators.md, and `check_operator_docs` fails if it is out of date.

add_executable(print_operator_docs EXCLUDE_FROM_ALL operator_docs.cpp)
target_link_libraries(print_operator_docs PRIVATE ulna_internal)

set(page ${PROJECT_SOURCE_DIR}/docs/operators.md)
add_custom_target(operator_docs COMMAND print_operator_docs > ${page})
add_custom_target(check_operator_docs COMMAND print_operator_docs | diff -u ${page} -
                  COMMENT "Checking docs/operators.md; the target operator_docs updates it")
