schedlab_public_headers()

# Built-in policies see only the public headers, as plugins do.
foreach(directory shared dynamic static scout)
  schedlab_directory(policies/${directory} SEES sched/include policies/include)
endforeach()
# A plugin that starts as a clone of a built-in policy must run its own code, and not the original's.
set_target_properties(schedlab_policies_dynamic PROPERTIES CXX_VISIBILITY_PRESET hidden)

schedlab_directory(policies/loader COLD EXCLUDE csv SEES sched/engine policies/include USES nlohmann_json::nlohmann_json)
schedlab_module(csv IN policies/loader SOURCES loader/csv/csv_records.cpp USES ${SCHEDLAB_CSV_LIBRARY})
