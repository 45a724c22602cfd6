if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_library(hide_avx512 MODULE hide_avx512.cpp)
endif()

add_executable(ulna_layers layers.cpp)
target_link_libraries(ulna_layers PRIVATE ulna_internal)

add_executable(ulna_gpu gpu.cpp)
target_link_libraries(ulna_gpu PRIVATE ulna_support ulna_internal)

add_executable(ulna_gpu_tokens gpu_tokens.cpp)
target_link_libraries(ulna_gpu_tokens PRIVATE ulna_support ulna_internal)

if(TARGET ulna_c)
  add_executable(ulna_c_cost EXCLUDE_FROM_ALL c_api.cpp)
  target_link_libraries(ulna_c_cost PRIVATE ulna::c ulna::ulna)
endif()

if(TARGET ulna_armnn)
  add_executable(ulna_armnn_cost armnn.cpp)
  target_link_libraries(ulna_armnn_cost PRIVATE ulna::armnn)
endif()
