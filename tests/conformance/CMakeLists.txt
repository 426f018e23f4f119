file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(test_conformance ${sources})
target_link_libraries(test_conformance PRIVATE test_support)
add_dependencies(test_conformance pwjit_compilers pwjit_sim)
target_compile_definitions(test_conformance PRIVATE SIM_PLUGIN="$<TARGET_FILE:pwjit_sim>")

add_project_test(conformance test_conformance --filter "!(*_cuda|*_aarch64|*_riscv64)")
add_gpu_test(conformance_cuda $<TARGET_FILE:test_conformance> --filter "*_cuda")

# Never built: it tells clang-tidy how to read the guest.
add_library(guest_for_lint OBJECT EXCLUDE_FROM_ALL guest/main.c)
target_link_libraries(guest_for_lint PRIVATE test_elements)

# The guests are built at -O0, since their own speed hardly counts. They run no sanitized code.
include(ExternalProject)
set(guests ${PROJECT_BINARY_DIR}/guests)
target_compile_definitions(test_conformance PRIVATE GUESTS="${guests}")
foreach(architecture aarch64 riscv64)
  find_program(${architecture}_GCC ${architecture}-linux-gnu-gcc)
  find_program(${architecture}_QEMU qemu-${architecture})
  if(PWJIT_SANITIZE OR NOT ${architecture}_GCC OR NOT ${architecture}_QEMU)
    add_project_test(conformance_${architecture} sh -c "exit 77")
    continue()
  endif()
  ExternalProject_Add(
    guest_${architecture}
    SOURCE_DIR ${CMAKE_CURRENT_SOURCE_DIR}/guest
    BINARY_DIR ${guests}/${architecture}
    CMAKE_ARGS --toolchain ${PROJECT_SOURCE_DIR}/cmake/toolchains/${architecture}.cmake
               -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS=-O0 -DPWJIT_WERROR=${PWJIT_WERROR}
               -DCMAKE_C_COMPILER_LAUNCHER=${CMAKE_C_COMPILER_LAUNCHER}
    BUILD_ALWAYS ON
    INSTALL_COMMAND "")
  add_project_test(conformance_${architecture} test_conformance --filter "*_${architecture}")
endforeach()
