# The first python3 on the path may be one without the system's packages.
find_program(PYTHON_ON_PATH python3)
foreach(candidate ${PYTHON_ON_PATH} /usr/bin/python3)
  if(NOT PYTHON_WITH_NUMPY)
    execute_process(COMMAND ${candidate} -c "import numpy, pytest" RESULT_VARIABLE status
                    OUTPUT_QUIET ERROR_QUIET)
    if(status EQUAL 0)
      set(PYTHON_WITH_NUMPY ${candidate} CACHE FILEPATH "A Python that has NumPy and pytest")
    endif()
  endif()
endforeach()
if(NOT PYTHON_WITH_NUMPY)
  message(WARNING "No python3 has NumPy and pytest, so the command line's tests will fail")
  set(PYTHON_WITH_NUMPY python3)
endif()

# PoCL does not free all that it allocates.
if(NOT PWJIT_SANITIZE)
  set(opencl PWJIT_TEST_POCL=${tools_dir}/pocl/etc/OpenCL/vendors)
endif()

set(pytest ${CMAKE_COMMAND} -E env PWJIT=$<TARGET_FILE:pwjit_cli> ${opencl} ${PYTHON_WITH_NUMPY} -B -m pytest
           -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
add_project_test(cli ${pytest} -k "not on_gpu")
add_gpu_test(cli_cuda ${pytest} -k on_gpu)
