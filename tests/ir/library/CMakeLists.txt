file(GLOB sources CONFIGURE_DEPENDS *.c)
add_criterion_program(library ${sources})

set(example_folder ${PROJECT_SOURCE_DIR}/examples/kernels)
file(GLOB examples CONFIGURE_DEPENDS ${example_folder}/*.pw)
set_source_files_properties(
  position_test.c PROPERTIES COMPILE_DEFINITIONS EXAMPLE_FOLDER="${example_folder}"
                             OBJECT_DEPENDS "${examples}")
