# A project of its own: it needs pwjit's headers, and does not link to the library.
cmake_minimum_required(VERSION 3.22)
project(pwjit_sim LANGUAGES C)

find_package(pwjit REQUIRED)
add_library(pwjit_sim MODULE sim.c)
target_include_directories(pwjit_sim SYSTEM PRIVATE
                           $<TARGET_PROPERTY:pwjit::pwjit,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(pwjit_sim PRIVATE _GNU_SOURCE)
target_link_libraries(pwjit_sim PRIVATE ${CMAKE_DL_LIBS} m)
