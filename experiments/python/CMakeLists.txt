# The extension is at the root of the build tree or the installed tree, which the package contains as schedlab/_native.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

schedlab_headers(experiments/python SEES experiments/cli experiments/environment)
schedlab_sources(sources bindings)
nanobind_add_module(schedlab_python NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
target_link_libraries(schedlab_python PRIVATE schedlab_commands schedlab_experiments_python_headers Python::NumPy)
set_target_properties(schedlab_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} UNITY_BUILD ${SCHEDLAB_UNITY_BUILD}
  UNITY_BUILD_BATCH_SIZE 0 INSTALL_RPATH "$ORIGIN/lib;$ORIGIN/lib/schedlab/runtime" BUILD_WITH_INSTALL_RPATH ON)
target_compile_options(schedlab_python PRIVATE ${cold_flags})
target_compile_options(nanobind-static PRIVATE -w)
add_dependencies(schedlab_python schedlab_cli)

nanobind_add_stub(schedlab_python_stub MODULE _core OUTPUT ${PROJECT_BINARY_DIR}/_core.pyi
                  PYTHON_PATH ${PROJECT_BINARY_DIR} DEPENDS schedlab_python)
add_dependencies(product schedlab_python_stub)
if(SKBUILD)
  install(TARGETS schedlab_python LIBRARY DESTINATION .)
  install(FILES ${PROJECT_BINARY_DIR}/_core.pyi DESTINATION .)
else()
  file(CREATE_LINK ${PROJECT_BINARY_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/schedlab/_native SYMBOLIC)
endif()
