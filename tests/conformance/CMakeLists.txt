file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(test_conformance ${sources})
target_link_libraries(test_conformance PRIVATE test_support)
add_dependencies(test_conformance pwjit_compilers)

add_project_test(conformance test_conformance --filter "!(*_cuda)")
add_gpu_test(conformance_cuda $<TARGET_FILE:test_conformance> --filter "*_cuda")
