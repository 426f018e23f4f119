# The tests that compare with NVIDIA's toolkit are skipped where it is not installed.
find_path(CUDA_HEADER_DIR cuda.h HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_criterion_program(cuda ${sources} ${tests}/backends/compilers/llvm/simt/specimen.c ${tests}/backends/compilers/llvm/targets/code.c)
if(CUDA_HEADER_DIR)
  target_include_directories(test_cuda SYSTEM PRIVATE ${CUDA_HEADER_DIR})
  target_compile_definitions(test_cuda PRIVATE HAVE_CUDA_H)
endif()

add_library(mock_cuda SHARED mock/cuda.c)
target_include_directories(mock_cuda PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
set_target_properties(mock_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1 C_VISIBILITY_PRESET default
                                           LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/mock)

add_criterion_program(mock_cuda mock/driver_test.c ${tests}/jit/fixture.c)
target_compile_definitions(test_mock_cuda PRIVATE MOCK_CUDA="$<TARGET_FILE:mock_cuda>")
add_dependencies(test_mock_cuda mock_cuda)
