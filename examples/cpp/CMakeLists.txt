cmake_minimum_required(VERSION 3.25)
project(read_digit LANGUAGES CXX)

if(NOT TARGET ulna::ulna)
  find_package(ulna REQUIRED)
endif()

add_executable(read_digit read_digit.cpp)
target_link_libraries(read_digit PRIVATE ulna::ulna)
