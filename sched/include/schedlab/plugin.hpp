#pragma once

// Incremented with every change to the public headers that affects compiled plugins.
#define SCHEDLAB_INTERFACE_VERSION "5"
#define SCHEDLAB_INTERFACE_PREFIX "schedlab plugin interface "

namespace schedlab {

// This string is embedded in every plugin file, and is checked before any of the plugin's code runs.
[[gnu::used, gnu::retain]] inline constexpr char interface_mark[] =
    SCHEDLAB_INTERFACE_PREFIX SCHEDLAB_INTERFACE_VERSION;

} // namespace schedlab
