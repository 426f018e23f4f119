# The helpers that need no test framework, which the benchmarks use too.
set(element_sources element.c random.c tensor.c)
list(TRANSFORM element_sources PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
add_library(test_elements STATIC ${element_sources})
target_include_directories(test_elements PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(test_elements PUBLIC m)
