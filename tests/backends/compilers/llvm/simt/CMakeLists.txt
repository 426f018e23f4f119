# The simulator compiles for the host with an LLVM of its own.
foreach(question includedir libfiles)
  execute_process(COMMAND ${LLVM_CONFIG} --link-shared --${question} OUTPUT_VARIABLE ${question}
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_criterion_program(simt ${sources})
target_include_directories(test_simt SYSTEM PRIVATE ${includedir})
target_link_libraries(test_simt PRIVATE ${libfiles})
