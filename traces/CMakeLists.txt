schedlab_directory(traces SEES sched/engine USES nlohmann_json::nlohmann_json)
# This module has no code. It locates libzstd, whose functions format/zstd.hpp looks up.
schedlab_module(zstd IN traces SOURCES ${PROJECT_BINARY_DIR}/empty.cpp USES PkgConfig::zstd)
target_link_options(schedlab_module_zstd PRIVATE LINKER:--no-as-needed)
target_include_directories(schedlab_traces PRIVATE ${zstd_INCLUDE_DIRS})

# The report's page is compiled in, each part as a string literal.
function(embed name)
  set(text "")
  foreach(file IN LISTS ARGN)
    file(READ report/page/${file} part)
    string(APPEND text "${part}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/page/${file})
  endforeach()
  file(CONFIGURE OUTPUT embedded/${name}.inc CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
endfunction()
embed(report_head head.html)
embed(report_style report.css)
embed(report_script drawing.js charts.js runs.js rows.js tracks.js gantt.js inspector.js timeline.js controls.js
      breakdown.js main.js)
target_include_directories(schedlab_traces PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
