# The LLVM compiler module, which libpwjit opens on its first cache miss.
#
# cmake/Dependencies.cmake finds LLVM through llvm-config: its CMake package would need a C++
# compiler and the development files of libraries that the module never uses.
llvm_config(llvm_version --version)
llvm_config(llvm_includes --includedir)

llvm_config(llvm_programs --bindir)
execute_process(COMMAND ${llvm_programs}/llc -mtriple=amdgcn -mcpu=help INPUT_FILE /dev/null
                OUTPUT_QUIET ERROR_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "gfx[^ ]+ processor" amd_processors "${listing}")
list(TRANSFORM amd_processors REPLACE "(.+) processor" [["\1"]])
list(JOIN amd_processors "," amd_processors)
set_source_files_properties(targets/amdgpu.c PROPERTIES
                            COMPILE_DEFINITIONS "PWJ_AMD_PROCESSORS=${amd_processors}")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
set(components x86codegen aarch64codegen riscvcodegen nvptxcodegen amdgpucodegen passes)

if(PWJIT_SHARED_LLVM)
  llvm_config(llvm_libraries --link-shared --libfiles)
else()
  llvm_config(llvm_libraries --link-static --libfiles ${components})
  llvm_config(system_libraries --link-static --system-libs ${components})
  list(FILTER system_libraries EXCLUDE REGEX "z3|xml2")
  list(APPEND llvm_libraries ${cxx_runtime} ${system_libraries})
endif()

add_library(pwjit_llvm MODULE ${sources})
target_include_directories(pwjit_llvm SYSTEM PRIVATE ${llvm_includes})
# The archive gives the module its own copy of the little that it shares with the library.
target_link_libraries(pwjit_llvm PRIVATE pwjit_internal ${llvm_libraries})
target_link_options(pwjit_llvm PRIVATE LINKER:--gc-sections LINKER:--as-needed
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
if(NOT PWJIT_SHARED_LLVM) # see fatal_errors.c
  target_compile_definitions(pwjit_llvm PRIVATE PWJ_OWNS_LLVM)
  target_link_options(pwjit_llvm PRIVATE LINKER:--wrap=__cxa_atexit)
endif()
if(NOT PWJIT_SANITIZE)
  target_link_options(pwjit_llvm PRIVATE LINKER:--no-undefined $<$<CONFIG:Release>:-s>)
endif()
set_target_properties(pwjit_llvm PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
identify_module(pwjit_llvm "LLVM ${llvm_version}")
