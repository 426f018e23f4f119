# The example plugin as it is, and one that each test bends to its needs.
add_library(pwjit_sim MODULE ${PROJECT_SOURCE_DIR}/examples/plugin/sim.c)
add_library(pwjit_bent MODULE samples/bent.c)
add_library(test_profiler MODULE samples/profiler.c)
foreach(plugin pwjit_sim pwjit_bent)
  target_include_directories(${plugin} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${plugin} PRIVATE ${CMAKE_DL_LIBS} m)
endforeach()
set_target_properties(pwjit_sim pwjit_bent PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
# A GPU's test needs the profiler, so it lies where scripts/bundle looks.
set_target_properties(test_profiler PROPERTIES OUTPUT_NAME pwjit_test_profiler)

execute_process(COMMAND ${LLVM_CONFIG} --bindir OUTPUT_VARIABLE llvm_programs
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_program(PLUGIN_CLANG clang PATHS ${llvm_programs} NO_DEFAULT_PATH)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_criterion_program(devices ${sources} ${tests}/jit/fixture.c)
add_dependencies(test_devices pwjit_sim pwjit_bent test_profiler)
target_compile_definitions(
  test_devices PRIVATE SIM_PLUGIN="$<TARGET_FILE:pwjit_sim>" BENT_PLUGIN="$<TARGET_FILE:pwjit_bent>"
                       PROFILER="$<TARGET_FILE:test_profiler>" CLANG="${PLUGIN_CLANG}")
