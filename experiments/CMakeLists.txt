schedlab_directory(experiments/results SEES sched/bounds sim traces USES Boost::headers nlohmann_json::nlohmann_json)
schedlab_directory(experiments/runner COLD SEES experiments/results policies/loader real/calibration
                   USES Boost::headers nlohmann_json::nlohmann_json)
schedlab_directory(experiments/replay SEES experiments/runner USES Boost::headers nlohmann_json::nlohmann_json)
schedlab_directory(experiments/environment SEES experiments/runner)
schedlab_directory(experiments/search COLD SEES experiments/runner policies/scout USES nlohmann_json::nlohmann_json)
# Boost.Math evaluates its functions at start-up. In long double, that aborts under Valgrind.
foreach(target schedlab_experiments_results schedlab_experiments_runner schedlab_experiments_replay)
  target_compile_definitions(${target} PRIVATE BOOST_MATH_PROMOTE_DOUBLE_POLICY=false)
endforeach()
schedlab_data(configs configs)
schedlab_data(schemas schemas)

schedlab_headers(experiments/cli SEES experiments/replay experiments/search)
schedlab_sources(sources cli)
add_library(schedlab_commands OBJECT ${sources})
target_link_libraries(schedlab_commands PUBLIC schedlab schedlab_experiments_cli_headers fmt::fmt CLI11::CLI11)
schedlab_speed_up_build(schedlab_commands COLD)
add_executable(schedlab_cli cli/executable/main.cpp)
add_executable(schedlab::cli ALIAS schedlab_cli)
# The interpreter for Python policies. A wheel's command supplies its own.
target_compile_definitions(schedlab_cli PRIVATE
  SCHEDLAB_PYTHON_EXECUTABLE="$<$<AND:$<BOOL:${SCHEDLAB_PYTHON}>,$<NOT:$<BOOL:${SKBUILD}>>>:${Python_EXECUTABLE}>")
target_link_libraries(schedlab_cli PRIVATE schedlab_commands)
# One search path serves both trees. CMake would pad another with empty entries, which mean the current directory.
set_target_properties(schedlab_cli PROPERTIES
  EXPORT_NAME cli OUTPUT_NAME schedlab RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  INSTALL_RPATH "$ORIGIN/lib;$ORIGIN/../lib;$ORIGIN/lib/schedlab/runtime;$ORIGIN/../lib/schedlab/runtime"
  BUILD_WITH_INSTALL_RPATH ON)
add_dependencies(product schedlab_cli)
# In a wheel the program has the same location as in the build tree.
install(TARGETS schedlab_cli EXPORT schedlab RUNTIME DESTINATION $<IF:$<BOOL:${SKBUILD}>,.,bin>)

if(SCHEDLAB_PYTHON)
  add_subdirectory(python)
endif()
