file(GLOB sources CONFIGURE_DEPENDS *.c)
add_criterion_program(cache ${sources})

# The tests stand between the library and these.
foreach(symbol read write renameat geteuid fcntl nanosleep readdir fstatat pwj_module_identity)
  target_link_options(test_cache PRIVATE LINKER:--wrap=${symbol})
endforeach()
