file(GLOB sources CONFIGURE_DEPENDS *.c)
add_criterion_program(targets ${sources} ${tests}/conformance/functions.c ../simt/specimen.c)
