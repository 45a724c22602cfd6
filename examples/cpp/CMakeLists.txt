cmake_minimum_required(VERSION 3.25)
project(ulna_examples LANGUAGES CXX)

if(NOT TARGET ulna::ulna)
  find_package(ulna REQUIRED)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source ${sources})
  cmake_path(GET source STEM example)
  add_executable(${example} ${source})
  target_link_libraries(${example} PRIVATE ulna::ulna)
endforeach()
