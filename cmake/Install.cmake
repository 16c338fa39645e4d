include(CMakePackageConfigHelpers)

install(EXPORT schedlab NAMESPACE schedlab:: FILE schedlabConfig.cmake DESTINATION lib/cmake/schedlab)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/schedlabConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/schedlabConfigVersion.cmake DESTINATION lib/cmake/schedlab)

# A compiler that is not the distribution's needs its own libstdc++ and libgcc_s, which no package provides. They are
# installed in a private directory on the search path of the executables.
foreach(name libstdc++.so.6 libgcc_s.so.1)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=${name} OUTPUT_VARIABLE library
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  file(REAL_PATH ${library} library)
  if(NOT library MATCHES "^(/usr)?/lib")
    set(stripped ${PROJECT_BINARY_DIR}/lib/schedlab/runtime/${name})
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/schedlab/runtime)
    add_custom_command(OUTPUT ${stripped} COMMAND ${CMAKE_STRIP} --strip-debug -o ${stripped} ${library}
                       DEPENDS ${library} VERBATIM)
    list(APPEND compiler_runtime ${stripped})
  endif()
endforeach()
add_custom_target(schedlab_compiler_runtime DEPENDS ${compiler_runtime})
add_dependencies(schedlab_subprocess schedlab_compiler_runtime)
add_dependencies(schedlab_cli schedlab_subprocess)
install(FILES ${compiler_runtime} DESTINATION lib/schedlab/runtime)

configure_file(cmake/system-packages.txt share/schedlab/system-packages.txt COPYONLY)
install(FILES cmake/system-packages.txt DESTINATION share/schedlab)
install(PROGRAMS experiments/demo.sh DESTINATION share/schedlab)
install(DIRECTORY docs/ DESTINATION share/doc/schedlab)
# bash-completion reads this on the first Tab, and the program then supplies the rest.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/completion CONTENT "eval \"$(schedlab completion)\"\n" @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/completion DESTINATION share/bash-completion/completions RENAME schedlab)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "schedlab maintainers")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION science)
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Runs one scheduling policy on real CPU and CUDA workers or under SimGrid.")
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS g++) # For --policy mine.cpp.
  include(CPack)
endif()
