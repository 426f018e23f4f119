file(GLOB sources CONFIGURE_DEPENDS *.c)
add_criterion_program(embedding ${sources})

execute_process(COMMAND ${LLVM_CONFIG} --link-shared --libfiles OUTPUT_VARIABLE shared_llvm
                OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
target_compile_definitions(test_embedding PRIVATE SHARED_LLVM="${shared_llvm}")
