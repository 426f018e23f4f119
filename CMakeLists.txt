cmake_minimum_required(VERSION 3.22)
project(pwjit VERSION 0.1.0 DESCRIPTION "A pointwise kernel JIT compiler" LANGUAGES C)

string(COMPARE EQUAL "${CMAKE_CROSSCOMPILING}" FALSE is_native)
option(PWJIT_LLVM "Build the LLVM module; without it, the library runs precompiled code" ${is_native})
option(PWJIT_TESTS "Build the tests, examples and benchmarks" OFF)
option(PWJIT_BENCH "Build the benchmarks" OFF)
option(PWJIT_WERROR "Treat warnings as errors" OFF)
set(PWJIT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

if(PWJIT_TESTS AND NOT PWJIT_LLVM)
  message(FATAL_ERROR "The tests need the LLVM module: turn PWJIT_LLVM on or PWJIT_TESTS off")
endif()

include(GNUInstallDirs)
include(cmake/Flags.cmake)
include(cmake/Library.cmake)
include(cmake/BuildIdentity.cmake)

# The build tree is laid out as an installed prefix is, so the same relative paths serve both.
if(PWJIT_LLVM)
  add_subdirectory(backends/llvm)
endif()
add_subdirectory(cli)
include(cmake/Install.cmake)

if(PWJIT_TESTS OR PWJIT_BENCH)
  include(tests/support/Elements.cmake)
  add_subdirectory(bench)
endif()
if(PWJIT_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
