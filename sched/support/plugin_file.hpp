#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace schedlab {

// A plugin's shared library, which has not necessarily been loaded.
struct PluginFile {
  std::string name; // The user's file, for messages.
  std::filesystem::path library;
  std::string digest; // Covers the source, the user's headers and CXXFLAGS, or a prebuilt library.
  std::vector<std::filesystem::path> sources; // The files that `digest` covers. The user's file comes first.
};

// Returns whether the extension of `name` is .cpp, .cc, .cxx, .so or .py.
bool is_plugin(std::string_view name);
bool is_python_file(std::string_view name);

// Sets the other files that loading the Python file `file` has read, which prepare_plugin() then includes.
void set_python_dependencies(const std::filesystem::path& file, std::vector<std::filesystem::path> dependencies);

// Compiles a source with $CXX (or c++) and $CXXFLAGS, unless the cache has a library built from the same source,
// headers, compiler and flags. Throws an InputError with the compiler's output, or for a library that was built
// for another version of the interface.
PluginFile prepare_plugin(const std::filesystem::path& file);

// Makes later calls of prepare_plugin() compile with full debug information. By default it has only line tables.
void enable_plugin_debug_information();

// Loads the library permanently and runs its static initializers, which may crash. Returns dlopen's handle.
void* open_plugin(const PluginFile& plugin);

} // namespace schedlab
