# libpwjit, shared and static. pwjit_internal has the same objects, for tests that reach behind the public interface.

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS
     base/*.c ir/*.c lowering/*.c cache/*.c jit/*.c backends/*.c)
list(FILTER library_sources EXCLUDE REGEX "/backends/compilers/(llvm|gccjit)/") # modules of their own

file(GLOB op_library CONFIGURE_DEPENDS ir/library/*.pw)
set(embedded_library ${PROJECT_BINARY_DIR}/generated/op_library.c)
add_custom_command(
  OUTPUT ${embedded_library}
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${embedded_library} "-DFILES=${op_library}"
          -P ${PROJECT_SOURCE_DIR}/cmake/EmbedOpLibrary.cmake
  DEPENDS ${op_library} cmake/EmbedOpLibrary.cmake
  COMMENT "Embedding the op library"
  VERBATIM)

add_library(pwjit_objects OBJECT ${library_sources} ${embedded_library})
target_include_directories(pwjit_objects PUBLIC ${PROJECT_SOURCE_DIR} include)
target_include_directories(pwjit_objects SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_compile_definitions(pwjit_objects PRIVATE PWJ_VERSION="${PROJECT_VERSION}"
                                                 PWJ_VERIFY_GRAPHS=$<BOOL:${PWJIT_TESTS}>)
set(c_libraries pthread ${CMAKE_DL_LIBS} m)
if(CMAKE_SYSTEM_PROCESSOR MATCHES riscv)
  # Before version 13, GCC makes an atomic operation on a byte a call.
  list(APPEND c_libraries atomic)
endif()
target_link_libraries(pwjit_objects PUBLIC ${c_libraries})

# The loops of a call go round once for each operand, and -O3 would only make them longer to enter.
file(GLOB call_sources jit/api/call.c jit/call/*.c lowering/layout/*.c lowering/plan/*.c
     backends/devices/cpu/launch.c)
set_source_files_properties(${call_sources} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)

add_library(pwjit_internal STATIC EXCLUDE_FROM_ALL)
target_link_libraries(pwjit_internal PUBLIC pwjit_objects)

add_library(pwjit SHARED)
add_library(pwjit::pwjit ALIAS pwjit)
target_link_libraries(pwjit PRIVATE pwjit_objects)
set_target_properties(pwjit PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
                                       LINK_DEPENDS ${PROJECT_SOURCE_DIR}/cmake/exports.map)
# An interrupted compile goes on in a thread that may outlive a host's dlclose.
target_link_options(pwjit PRIVATE LINKER:-z,nodelete
                                  LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)

add_library(pwjit_static STATIC $<TARGET_OBJECTS:pwjit_objects> $<TARGET_OBJECTS:pwj_module_identity>
                                $<TARGET_OBJECTS:pwj_build_identity>)
add_library(pwjit::static ALIAS pwjit_static)
target_link_libraries(pwjit_static INTERFACE ${c_libraries})
target_link_options(pwjit_static INTERFACE LINKER:-z,nodelete)
set_target_properties(pwjit_static PROPERTIES OUTPUT_NAME pwjit EXPORT_NAME static
                                              ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
add_dependencies(pwjit pwjit_static) # so that any build which has the one can be installed

foreach(library pwjit pwjit_static)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()
