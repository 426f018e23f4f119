# The C tests are Criterion programs, each built from the files of one folder and those of support/.
find_package(PkgConfig REQUIRED)
pkg_check_modules(CRITERION REQUIRED IMPORTED_TARGET criterion)
pkg_check_modules(MPFR REQUIRED IMPORTED_TARGET mpfr)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
list(REMOVE_ITEM support_sources ${element_sources})
add_library(test_support STATIC ${support_sources})
target_link_libraries(test_support PUBLIC test_elements pwjit_internal PkgConfig::CRITERION
                                          PkgConfig::MPFR)

# Where scripts/test puts what apt does not install.
set(tools_dir $ENV{PWJIT_TOOLS_DIR})
if(NOT tools_dir)
  set(tools_dir $ENV{HOME}/.cache/pwjit-tools)
endif()
set_property(SOURCE support/pocl.c PROPERTY COMPILE_DEFINITIONS TOOLS_DIR="${tools_dir}")

execute_process(COMMAND ${LLVM_CONFIG} --bindir OUTPUT_VARIABLE llvm_tools
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_path(CUDA_TOOLS ptxas HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin)
set_property(SOURCE support/tool.c PROPERTY COMPILE_DEFINITIONS
             TOOL_PATH="${llvm_tools}:${CUDA_TOOLS}")

# A test that leaves the user's cache folder alone, and is skipped if it exits with 77.
function(add_project_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT PWJIT_CACHE_DIR= SKIP_RETURN_CODE 77
                                          TIMEOUT 900)
endfunction()

function(add_gpu_test name)
  add_project_test(${name} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/support/needs-gpu
                   $<TARGET_FILE:pwjit_cli> ${ARGN})
endfunction()

# A program's tests whose names end in _cuda are an entry of their own, which can show as skipped.
function(add_criterion_program name)
  add_executable(test_${name} ${ARGN})
  target_link_libraries(test_${name} PRIVATE test_support)
  add_dependencies(test_${name} pwjit_compilers)
  set(gpu_tests "")
  foreach(source ${ARGN})
    file(STRINGS ${source} lines REGEX "^(Parameterized)?Test(Each|OnCuda|\\(.*_cuda[,)])")
    list(APPEND gpu_tests ${lines})
  endforeach()
  if(gpu_tests)
    add_project_test(${name} test_${name} --filter "!(*_cuda)")
    add_gpu_test(${name}_cuda $<TARGET_FILE:test_${name}> --filter "*_cuda")
  else()
    add_project_test(${name} test_${name})
  endif()
endfunction()

set(tests ${CMAKE_CURRENT_SOURCE_DIR})

# add_folders(FOLDER...), each of which is a program that is named after it.
function(add_folders)
  foreach(folder ${ARGN})
    if(EXISTS ${tests}/${folder}/CMakeLists.txt)
      add_subdirectory(${folder})
    else()
      get_filename_component(name ${folder} NAME)
      file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.c)
      add_criterion_program(${name} ${sources})
    endif()
  endforeach()
endfunction()

# These mirror the source.
file(GLOB ir_sources CONFIGURE_DEPENDS ir/*.c)
add_criterion_program(ir ${ir_sources})
add_folders(base ir/language ir/library lowering cache jit cli bench)
add_criterion_program(cpu_targets backends/targets/target_test.c backends/devices/cpu/rig.c)
foreach(folder gccjit linker llvm/simt llvm/targets)
  add_folders(backends/compilers/${folder})
endforeach()
foreach(folder cpu threads cuda hip opencl plugins)
  add_folders(backends/devices/${folder})
endforeach()

# These try the whole product.
add_folders(accuracy conformance embedding fuzz install soak)
