schedlab_public_headers()

schedlab_directory(sched/support EXCLUDE executable SEES sched/include
                   USES nlohmann_json::nlohmann_json pugixml::pugixml ${CMAKE_DL_LIBS} schedlab_stacktrace)
set_source_files_properties(support/installation.cpp PROPERTIES COMPILE_DEFINITIONS SCHEDLAB_VERSION="${PROJECT_VERSION}")
schedlab_directory(sched/workload EXCLUDE "(graphviz|yaml)" SEES sched/support USES nlohmann_json::nlohmann_json pugixml::pugixml)
schedlab_module(graphviz IN sched/workload SOURCES workload/graphviz/dot_file.cpp USES PkgConfig::cgraph)
schedlab_module(yaml IN sched/workload SOURCES workload/yaml/yaml_document.cpp
                USES PkgConfig::yaml nlohmann_json::nlohmann_json)
schedlab_directory(sched/cost SEES sched/support)
schedlab_directory(sched/machine SEES sched/cost USES nlohmann_json::nlohmann_json pugixml::pugixml)
schedlab_data(machine/shipped machines)
schedlab_directory(sched/engine HOT SEES sched/machine USES Boost::headers nlohmann_json::nlohmann_json)
schedlab_directory(sched/bounds EXCLUDE lp SEES sched/engine USES Boost::headers)

# Loaders spawn this program instead of forking their caller. It links the C++ runtime directly, because its search path
# applies only to direct dependencies.
add_executable(schedlab_subprocess support/executable/main.cpp)
target_link_libraries(schedlab_subprocess PRIVATE schedlab schedlab_sched_support_headers)
target_link_options(schedlab_subprocess PRIVATE LINKER:--no-as-needed)
set_target_properties(schedlab_subprocess PROPERTIES
  OUTPUT_NAME schedlab-subprocess RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/schedlab
  INSTALL_RPATH "$ORIGIN/..;$ORIGIN/runtime" BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS schedlab_subprocess RUNTIME DESTINATION lib/schedlab)

# Clp loads BLAS, which a simulation must not pay for.
schedlab_module(lp IN sched/bounds SOURCES bounds/lp/linear_bounds.cpp bounds/lp/precedence.cpp bounds/lp/traffic.cpp
                bounds/lp/traffic_program.cpp USES PkgConfig::clp)
