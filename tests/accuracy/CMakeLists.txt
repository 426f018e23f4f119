# Objects rather than an archive, since nothing refers to a family of rows: it registers itself.
file(GLOB table_sources CONFIGURE_DEPENDS *.c rows/*.c references/*.c screens/*.c)
file(GLOB test_sources CONFIGURE_DEPENDS *_test.c)
list(REMOVE_ITEM table_sources ${test_sources})
find_library(GMP_LIBRARY gmp REQUIRED)
add_library(accuracy_table OBJECT ${table_sources})
target_link_libraries(accuracy_table PUBLIC test_elements pwjit_internal PkgConfig::MPFR
                                            ${GMP_LIBRARY})

add_criterion_program(accuracy ${test_sources})
target_link_libraries(test_accuracy PRIVATE accuracy_table)

# The long runs and the docs, which scripts/accuracy drives, and the judge of tests/opinfo.
function(add_accuracy_tool name)
  add_executable(accuracy_${name} tools/${name}.c tools/record.c)
  target_link_libraries(accuracy_${name} PRIVATE accuracy_table)
  add_dependencies(accuracy_${name} pwjit_llvm)
endfunction()

add_accuracy_tool(survey)
add_accuracy_tool(document)
add_accuracy_tool(judge)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_accuracy_tool(sweep)
  target_compile_options(accuracy_sweep PRIVATE -mavx2 -mfma)
endif()
