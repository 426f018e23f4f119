# The tests that compare with NVIDIA's toolkit are skipped where it is not installed.
find_path(CUDA_HEADER_DIR cuda.h HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_criterion_program(cuda ${sources} ../simt/specimen.c ../targets/code.c)
if(CUDA_HEADER_DIR)
  target_include_directories(test_cuda SYSTEM PRIVATE ${CUDA_HEADER_DIR})
  target_compile_definitions(test_cuda PRIVATE HAVE_CUDA_H)
endif()
