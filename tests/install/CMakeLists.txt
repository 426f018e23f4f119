# A library built with sanitizers is not one to install.
if(NOT PWJIT_SANITIZE)
  add_project_test(install ${CMAKE_CURRENT_SOURCE_DIR}/check-install ${PROJECT_SOURCE_DIR}
                   ${PROJECT_BINARY_DIR} ${CMAKE_INSTALL_LIBDIR})
  set_property(TEST install APPEND PROPERTY ENVIRONMENT CC=${CMAKE_C_COMPILER}
               CMAKE=${CMAKE_COMMAND} "CMAKE_GENERATOR=${CMAKE_GENERATOR}")
endif()
