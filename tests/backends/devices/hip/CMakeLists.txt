# The mock is compiled against HIP's own header, without which there is nothing to check.
find_path(HIP_HEADER_DIR hip/hip_runtime_api.h HINTS ${tools_dir}/hip/usr/include NO_CACHE
          NO_CMAKE_SYSTEM_PATH)
if(NOT HIP_HEADER_DIR)
  add_project_test(hip sh -c "exit 77")
  return()
endif()

add_library(mock_hip SHARED mock/hip.c)
target_include_directories(mock_hip PRIVATE ${PROJECT_SOURCE_DIR})
set_target_properties(mock_hip PROPERTIES OUTPUT_NAME amdhip64 SOVERSION 6 C_VISIBILITY_PRESET default
                                          LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_criterion_program(hip api_test.c driver_test.c ${tests}/jit/fixture.c)
add_criterion_program(hip_copies copies_test.c ${tests}/jit/fixture.c)
# Unlike a RUNPATH, an RPATH also holds when a sanitizer makes the call of dlopen.
target_link_options(test_hip_copies PRIVATE
                    LINKER:--disable-new-dtags,-rpath,${CMAKE_CURRENT_BINARY_DIR})
foreach(program test_hip test_hip_copies)
  target_compile_definitions(${program} PRIVATE MOCK_HIP="$<TARGET_FILE:mock_hip>")
  add_dependencies(${program} mock_hip)
endforeach()

foreach(target mock_hip test_hip)
  target_include_directories(${target} SYSTEM PRIVATE ${HIP_HEADER_DIR})
  target_compile_definitions(${target} PRIVATE __HIP_PLATFORM_AMD__)
endforeach()
