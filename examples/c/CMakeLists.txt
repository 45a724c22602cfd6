cmake_minimum_required(VERSION 3.25)
project(ulna_c_example LANGUAGES C)

if(NOT TARGET ulna::c)
  find_package(ulna REQUIRED)
endif()

add_executable(read_digit_in_c read_digit.c)
set_target_properties(read_digit_in_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_link_libraries(read_digit_in_c PRIVATE ulna::c)
