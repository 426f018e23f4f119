add_criterion_program(opencl api_test.c driver_test.c ${tests}/jit/fixture.c ${tests}/backends/compilers/llvm/simt/specimen.c)

add_library(mock_opencl SHARED mock/opencl.c mock/stubs.c)
target_include_directories(mock_opencl PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
set_target_properties(mock_opencl PROPERTIES OUTPUT_NAME OpenCL SOVERSION 1 C_VISIBILITY_PRESET default
                                             LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/mock)

add_criterion_program(mock_opencl mock/driver_test.c ${tests}/jit/fixture.c)
target_compile_definitions(test_mock_opencl PRIVATE MOCK_OPENCL="$<TARGET_FILE:mock_opencl>")
add_dependencies(test_mock_opencl mock_opencl)
