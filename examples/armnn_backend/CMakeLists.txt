cmake_minimum_required(VERSION 3.25)
project(armnn_backend LANGUAGES CXX)

if(NOT TARGET ulna::armnn)
  find_package(ulna REQUIRED)
endif()

# A dynamic backend is found by its file's name: VENDOR_NAME_backend.so.
add_library(Ulna_Example_backend MODULE backend.cpp)
set_target_properties(Ulna_Example_backend PROPERTIES PREFIX "")
target_link_libraries(Ulna_Example_backend PRIVATE ulna::armnn)

add_executable(use_backend use_backend.cpp)
target_link_libraries(use_backend PRIVATE ulna::armnn)
