# The identities that backends/compilers/build_identity.h declares: a one-line object each.

function(add_identity symbol text)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${ARGN})
  set(source ${PROJECT_BINARY_DIR}/generated/${symbol}.c)
  add_custom_command(
    OUTPUT ${source}
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=${source} -DSYMBOL=${symbol} -DROOT=${PROJECT_SOURCE_DIR}
            "-DTEXT=${PROJECT_VERSION} ${text}"
            "-DFILES=${files}" -P ${PROJECT_SOURCE_DIR}/cmake/WriteIdentity.cmake
    DEPENDS ${files} cmake/WriteIdentity.cmake
    COMMENT "Computing ${symbol}"
    VERBATIM)
  add_library(${symbol} STATIC ${source})
  target_include_directories(${symbol} PRIVATE ${PROJECT_SOURCE_DIR})
endfunction()

# Narrower than the whole, so that a change to the front end or the op library relinks no module.
set(module_files include/*.h base/*.[ch] ir/dtype.[ch] ir/primitive.[ch] ir/graph.h lowering/*.h
                 lowering/program.c lowering/statements.c lowering/plan/*.c backends/*.[ch])
add_identity(pwj_module_identity "$<TARGET_PROPERTY:pwj_module_identity,COMPILERS>" ${module_files})
add_identity(pwj_build_identity "" ${module_files} ir/*.[ch] ir/*.pw lowering/*.c cache/*.[ch]
             jit/*.[ch])
target_link_libraries(pwjit_objects PUBLIC pwj_module_identity pwj_build_identity)

# Gives a compiler module its identity. `compiler` names what it wraps, such as "LLVM 22.1.0".
function(identify_module target compiler)
  set_property(TARGET pwj_module_identity APPEND_STRING PROPERTY COMPILERS "${compiler} ")
  target_link_libraries(${target} PRIVATE pwj_module_identity)
endfunction()
