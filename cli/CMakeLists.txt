# The readers and writers of files, which the fuzz targets link too. A format whose library is not
# found is refused at run time, so a cross build needs neither.
set(format_sources array.c mapping.c npy.c npz.c progress.c safetensors.c selection.c signals.c
                   stream.c)
add_library(pwjit_formats STATIC ${format_sources})
target_include_directories(pwjit_formats PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(pwjit_formats PUBLIC Threads::Threads)

function(link_if_found name header library format package)
  if(NOT CMAKE_CROSSCOMPILING)
    find_path(${name}_INCLUDE_DIR ${header})
    find_library(${name}_LIBRARY ${library})
  endif()
  if(${name}_INCLUDE_DIR AND ${name}_LIBRARY)
    target_compile_definitions(pwjit_formats PRIVATE PWJ_HAS_${name})
    target_include_directories(pwjit_formats SYSTEM PRIVATE ${${name}_INCLUDE_DIR})
    target_link_libraries(pwjit_formats PRIVATE ${${name}_LIBRARY})
  else()
    message(STATUS "No ${package}: building the command line without ${format} files")
  endif()
endfunction()
link_if_found(JANSSON jansson.h jansson .safetensors libjansson-dev)
link_if_found(LIBZIP zip.h zip .npz libzip-dev)

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
list(REMOVE_ITEM sources ${format_sources})
add_executable(pwjit_cli ${sources})
target_include_directories(pwjit_cli PRIVATE ${PROJECT_SOURCE_DIR}) # for lists of names alone
target_link_libraries(pwjit_cli PRIVATE pwjit_formats pwjit::pwjit)
set_target_properties(pwjit_cli PROPERTIES OUTPUT_NAME pwjit)
