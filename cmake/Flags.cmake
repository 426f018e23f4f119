# How every C file in the project is compiled.
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

add_compile_definitions(_GNU_SOURCE)
# The interpreter is the reference for every bit, so the C compiler must not fuse its arithmetic.
add_compile_options(-ffp-contract=off -fno-math-errno)
# GCC 12 can give a loop's addresses a null base, take the rest of the function for unreachable, and
# then delete calls to it as having no effect.
add_compile_options($<$<C_COMPILER_ID:GNU>:-fno-delete-null-pointer-checks>)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wmissing-prototypes
                    -Wvla -Wformat=2 -Wundef -Wno-overlength-strings)
if(PWJIT_WERROR)
  add_compile_options(-Werror)
endif()
if(PWJIT_SANITIZE)
  add_compile_options(-fsanitize=${PWJIT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${PWJIT_SANITIZE})
  # That check reads the bytes before a function, and a kernel's code may start its mapping.
  add_compile_options($<$<C_COMPILER_ID:Clang>:-fno-sanitize=function>)
endif()
