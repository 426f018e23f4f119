add_criterion_program(opencl api_test.c driver_test.c ../jit/fixture.c ../simt/specimen.c)
