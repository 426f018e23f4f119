# A project that knows pwjit only as an installed package. check-install supplies main.c.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES C)
find_package(pwjit 0.1 REQUIRED)
add_executable(consumer main.c)
target_link_libraries(consumer PRIVATE pwjit::pwjit)
add_executable(static_consumer main.c)
target_link_libraries(static_consumer PRIVATE pwjit::static)
