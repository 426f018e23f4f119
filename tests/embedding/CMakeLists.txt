file(GLOB sources CONFIGURE_DEPENDS *.c)
add_criterion_program(embedding ${sources} ../jit/fixture.c)
add_dependencies(test_embedding pwjit_sim)
# memory_rules_test.c poses as another system through these.
target_link_options(test_embedding PRIVATE LINKER:--wrap=sysconf LINKER:--wrap=memfd_create)

execute_process(COMMAND ${LLVM_CONFIG} --link-shared --libfiles OUTPUT_VARIABLE shared_llvm
                OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
target_compile_definitions(test_embedding PRIVATE SHARED_LLVM="${shared_llvm}"
                                                  MODULE_FOLDER="$<TARGET_FILE_DIR:pwjit_llvm>"
                                                  SIM_PLUGIN="$<TARGET_FILE:pwjit_sim>")
if(NOT PWJIT_SHARED_LLVM)
  target_compile_definitions(test_embedding PRIVATE OWNS_LLVM)
endif()
