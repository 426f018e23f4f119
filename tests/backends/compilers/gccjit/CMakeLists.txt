add_criterion_program(gccjit code_test.c host_test.c)

# Branches, loops and routines built by hand; docs/development.md says how to run the other suites.
if(TARGET pwjit_gccjit)
  add_project_test(cpu_on_gccjit ${CMAKE_COMMAND} -E env PWJIT_TEST_BACKEND=gccjit
                   $<TARGET_FILE:test_cpu> --filter "control/*")
endif()
