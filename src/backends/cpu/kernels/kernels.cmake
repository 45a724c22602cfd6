# Every kernel file is compiled once for each instruction set, and the choice is made at run time.
# simd.hpp says what the macros mean.

file(GLOB kernel_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cpp)

function(ulna_add_kernels isa)
  string(TOUPPER ${isa} upper_isa)
  add_library(ulna_${isa} OBJECT ${kernel_sources})
  target_include_directories(ulna_${isa} PRIVATE ${PROJECT_SOURCE_DIR}/include .)
  target_compile_definitions(ulna_${isa} PRIVATE ULNA_ISA=${isa} ULNA_ISA_${upper_isa})
  target_compile_options(ulna_${isa} PRIVATE -fno-math-errno -fno-strict-aliasing ${ARGN}
                                             $<$<CXX_COMPILER_ID:Clang>:-Wno-parentheses-equality>)
  # Watching the scope of every inlined vector would take minutes to compile.
  target_compile_options(ulna_${isa} PRIVATE
                         "$<$<CONFIG:Sanitize>:-O1;-fno-sanitize-address-use-after-scope>")
  # Their branches follow shapes that the rest has chosen, so they would only slow a fuzzer down.
  target_compile_options(ulna_${isa} PRIVATE
                         "$<$<CONFIG:Fuzz>:-fno-sanitize=fuzzer-no-link;-fno-sanitize-address-use-after-scope>")
  set(objects ${objects} $<TARGET_OBJECTS:ulna_${isa}> PARENT_SCOPE)
endfunction()

ulna_add_kernels(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  ulna_add_kernels(avx2 -mavx2 -mfma -mf16c)
  ulna_add_kernels(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma)
  # Under sanitizers clang takes over a quarter of an hour for these, so the fuzzers use avx2.
  target_compile_options(ulna_avx512 PRIVATE "$<$<CONFIG:Fuzz>:-O0;-fno-sanitize=all>")
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # Scheduling before registers are allocated hoists loads until the tiles spill.
  ulna_add_kernels(neon $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
endif()
