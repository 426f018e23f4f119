# A project of its own, to be cross-built: the runtime, and the program that the suite drives it by.
cmake_minimum_required(VERSION 3.22)
project(pwjit_guest LANGUAGES C)

get_filename_component(root ../../.. ABSOLUTE)
add_subdirectory(${root} pwjit EXCLUDE_FROM_ALL)

add_executable(guest main.c ../guarded.c)
target_compile_definitions(guest PRIVATE _GNU_SOURCE)
target_include_directories(guest PRIVATE ${root})
target_link_libraries(guest PRIVATE pwjit::pwjit m)
