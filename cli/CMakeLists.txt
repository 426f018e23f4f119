file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(pwjit_cli ${sources})
target_include_directories(pwjit_cli PRIVATE ${PROJECT_SOURCE_DIR}) # for lists of names alone
target_link_libraries(pwjit_cli PRIVATE pwjit::pwjit)
set_target_properties(pwjit_cli PROPERTIES OUTPUT_NAME pwjit)
