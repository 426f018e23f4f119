add_library(workloads STATIC workloads.c trial.c)
target_link_libraries(workloads PUBLIC test_elements)

# These are compiled in, so that the programs run wherever the build folder is copied.
foreach(file workloads.pw operands.txt)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  get_filename_component(name ${file} NAME_WE)
  file(READ ${file} text)
  string(REPLACE "\n" "\\n" text "${text}")
  file(CONFIGURE OUTPUT ${name}_text.c CONTENT "const char @name@_text[] = \"@text@\";\n" @ONLY)
  target_sources(workloads PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}_text.c)
endforeach()

add_executable(bench_workloads main.c copy.c)
target_link_libraries(bench_workloads PRIVATE workloads pwjit::pwjit Threads::Threads)

# Any other C file here is a program of its own.
file(GLOB programs CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
list(REMOVE_ITEM programs workloads.c trial.c main.c copy.c)
foreach(source ${programs})
  get_filename_component(name ${source} NAME_WE)
  add_executable(bench_${name} ${source})
  target_link_libraries(bench_${name} PRIVATE workloads pwjit::pwjit ${CMAKE_DL_LIBS})
endforeach()
