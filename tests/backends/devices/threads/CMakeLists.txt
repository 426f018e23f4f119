file(GLOB sources CONFIGURE_DEPENDS *.c)
add_criterion_program(threads ${sources})

# affinity_test.c poses as another machine through these.
foreach(call fopen sched_getaffinity)
  target_link_options(test_threads PRIVATE LINKER:--wrap=${call})
endforeach()
