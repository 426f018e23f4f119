# The wheel's native part. scikit-build-core configures this folder; see pyproject.toml.
#
# The package is laid out as an installed prefix is, with bin/ and lib/ beside the extension.
cmake_minimum_required(VERSION 3.26)
project(pwjit_python LANGUAGES C)

set(PWJIT_BUILD_DIR "" CACHE PATH "A finished build of this checkout to pack, in place of a new one")
get_filename_component(root .. ABSOLUTE)

if(PWJIT_BUILD_DIR)
  add_library(pwjit::pwjit SHARED IMPORTED)
  set_target_properties(pwjit::pwjit PROPERTIES IMPORTED_LOCATION ${PWJIT_BUILD_DIR}/lib/libpwjit.so
                                                INTERFACE_INCLUDE_DIRECTORIES ${root}/include)
  set(built ${PWJIT_BUILD_DIR})
else()
  set(built ${PROJECT_BINARY_DIR}/pwjit)
  add_subdirectory(${root} ${built} EXCLUDE_FROM_ALL)
  add_custom_target(pwjit_parts ALL)
  add_dependencies(pwjit_parts pwjit_cli pwjit_compilers)
endif()

include(${root}/cmake/Flags.cmake)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.SABIModule NumPy)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS native/*.c)
python_add_library(_native MODULE USE_SABI 3.11 WITH_SOABI ${sources})
target_include_directories(_native PRIVATE native ${root}) # the latter for declarations alone
# First, because Debian links its own NumPy's headers into Python's folder.
target_include_directories(_native SYSTEM BEFORE PRIVATE ${Python_NumPy_INCLUDE_DIRS})
target_compile_options(_native PRIVATE -fno-plt) # a call makes dozens into Python
target_link_libraries(_native PRIVATE pwjit::pwjit)
set_target_properties(_native PROPERTIES INSTALL_RPATH $ORIGIN/lib
                                         INTERPROCEDURAL_OPTIMIZATION_RELEASE ON)

install(TARGETS _native DESTINATION pwjit COMPONENT wheel)
install(PROGRAMS ${built}/bin/pwjit DESTINATION pwjit/bin COMPONENT wheel)
# In a build tree CMake pads the search path with an empty entry, which means the current folder.
install(CODE [[file(RPATH_SET FILE "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/pwjit/bin/pwjit"
                    NEW_RPATH "$ORIGIN/../lib")]] COMPONENT wheel)
# Whichever compilers were built. None of GCC is in the wheel: the worker finds the system's.
install(PROGRAMS ${built}/lib/libpwjit_llvm.so ${built}/lib/libpwjit_gccjit.so
                 ${built}/lib/pwjit-gccjit DESTINATION pwjit/lib COMPONENT wheel OPTIONAL)
# A wheel holds no symbolic links, so the library goes in under the name that the loader asks for.
install(FILES ${built}/lib/libpwjit.so.${SKBUILD_PROJECT_VERSION} DESTINATION pwjit/lib
        RENAME libpwjit.so.0 COMPONENT wheel)
