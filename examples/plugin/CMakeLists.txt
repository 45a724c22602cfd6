cmake_minimum_required(VERSION 3.25)
project(dense_plugin LANGUAGES C CXX)

if(NOT TARGET ulna::ulna)
  find_package(ulna REQUIRED)
endif()

# A plug-in needs Ulna's header, and not its library.
add_library(dense MODULE dense.c)
target_include_directories(dense PRIVATE $<TARGET_PROPERTY:ulna::ulna,INTERFACE_INCLUDE_DIRECTORIES>)

add_executable(use_plugin use_plugin.cpp)
target_link_libraries(use_plugin PRIVATE ulna::ulna)
