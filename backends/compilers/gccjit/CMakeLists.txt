# The libgccjit compiler module, and the program beside it that does its work.
option(PWJIT_GCCJIT "Build the libgccjit compiler module, if libgccjit 12 or later is found" ON)
if(NOT PWJIT_GCCJIT OR CMAKE_CROSSCOMPILING)
  return()
endif()

# Debian keeps libgccjit in GCC's own folder, which only GCC searches.
file(GLOB gcc_folders /usr/lib/gcc/${CMAKE_LIBRARY_ARCHITECTURE}/*)
list(SORT gcc_folders COMPARE NATURAL ORDER DESCENDING)
find_path(GCCJIT_INCLUDE_DIR libgccjit.h PATHS ${gcc_folders} PATH_SUFFIXES include)
find_library(GCCJIT_LIBRARY gccjit PATHS ${gcc_folders})
if(GCCJIT_INCLUDE_DIR AND GCCJIT_LIBRARY)
  file(STRINGS ${GCCJIT_INCLUDE_DIR}/libgccjit.h is_recent REGEX "HAVE_gcc_jit_context_new_bitcast")
endif()
if(NOT is_recent)
  message(STATUS "No libgccjit 12 or later: building without the gccjit backend")
  return()
endif()

add_library(pwjit_gccjit MODULE module.c message.c)
target_link_libraries(pwjit_gccjit PRIVATE pwjit_internal)
# The module keeps its copy of the library to itself.
target_link_options(pwjit_gccjit PRIVATE LINKER:--exclude-libs=ALL)
identify_module(pwjit_gccjit "libgccjit")

file(GLOB sources CONFIGURE_DEPENDS worker/*.c)
add_executable(pwjit_gccjit_worker ${sources} message.c)
# Last, because that folder also has GCC's <stddef.h> and the like, which another compiler cannot read.
target_compile_options(pwjit_gccjit_worker PRIVATE -idirafter${GCCJIT_INCLUDE_DIR})
target_link_libraries(pwjit_gccjit_worker PRIVATE pwjit_internal ${GCCJIT_LIBRARY})
set_target_properties(pwjit_gccjit_worker PROPERTIES OUTPUT_NAME pwjit-gccjit SKIP_BUILD_RPATH ON
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
add_dependencies(pwjit_gccjit pwjit_gccjit_worker)

install(TARGETS pwjit_gccjit pwjit_gccjit_worker LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}
        RUNTIME DESTINATION ${CMAKE_INSTALL_LIBDIR})
