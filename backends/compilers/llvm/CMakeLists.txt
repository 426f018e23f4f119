# The LLVM compiler module, which libpwjit opens on its first cache miss.
#
# LLVM is found through llvm-config: its CMake package would need a C++ compiler and the development
# files of libraries that the module never uses.
option(PWJIT_SHARED_LLVM "Link the module to the shared libLLVM: quicker to link, not to ship" OFF)

find_program(LLVM_CONFIG REQUIRED DOC "llvm-config of LLVM 19 or later"
             NAMES llvm-config-22 llvm-config-21 llvm-config-20 llvm-config-19 llvm-config)

function(llvm_config variable)
  execute_process(COMMAND ${LLVM_CONFIG} ${ARGN} OUTPUT_VARIABLE answer
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(answer UNIX_COMMAND "${answer}")
  set(${variable} ${answer} PARENT_SCOPE)
endfunction()

llvm_config(llvm_version --version)
if(llvm_version VERSION_LESS 19)
  message(FATAL_ERROR "pwjit needs LLVM 19 or later, but ${LLVM_CONFIG} is ${llvm_version}; "
                      "name another with -DLLVM_CONFIG=")
endif()
llvm_config(llvm_includes --includedir)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
set(components x86codegen aarch64codegen riscvcodegen nvptxcodegen amdgpucodegen passes)

if(PWJIT_SHARED_LLVM)
  llvm_config(llvm_libraries --link-shared --libfiles)
else()
  llvm_config(llvm_libraries --link-static --libfiles ${components})
  llvm_config(system_libraries --link-static --system-libs ${components})
  list(FILTER system_libraries EXCLUDE REGEX "z3|xml2")
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libstdc++.a
                  OUTPUT_VARIABLE cxx_runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(NOT EXISTS ${cxx_runtime})
    message(FATAL_ERROR "The LLVM module needs libstdc++.a, or else -DPWJIT_SHARED_LLVM=ON")
  endif()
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
