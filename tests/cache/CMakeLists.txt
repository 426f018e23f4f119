file(GLOB sources CONFIGURE_DEPENDS *.c)
add_criterion_program(cache ${sources})

# fault_test.c stands between the cache and these system calls.
foreach(call read write renameat geteuid)
  target_link_options(test_cache PRIVATE LINKER:--wrap=${call})
endforeach()
