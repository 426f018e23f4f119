add_criterion_program(workloads workloads_test.c)
target_link_libraries(test_workloads PRIVATE workloads)

add_project_test(benchmark bench_workloads --size 2^14 --samples 1 add rope)
