#include "sched/support/installation.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

#include <dlfcn.h>

#include <fstream>
#include <sstream>

namespace schedlab {
namespace {

std::filesystem::path get_install_prefix() { return get_library_file().parent_path().parent_path(); }

// Returns the command that installs the library that `loader_error` reports as missing, or an empty string.
std::string suggest_package(std::string_view loader_error) {
  std::ifstream table(get_data_directory() / "system-packages.txt");
  for (std::string line; std::getline(table, line);) {
    std::istringstream words(line);
    std::string package;
    words >> package;
    for (std::string prefix; package != "#" && words >> prefix;) {
      if (loader_error.starts_with(prefix)) {
        return "\nOn Debian or Ubuntu, run\n  sudo apt-get install " + package;
      }
    }
  }
  return {};
}

} // namespace

std::string_view get_version() { return SCHEDLAB_VERSION; }

std::filesystem::path get_library_file() {
  static const std::filesystem::path file = [] {
    Dl_info library{};
    ::dladdr(reinterpret_cast<void*>(&get_install_prefix), &library);
    return std::filesystem::canonical(library.dli_fname);
  }();
  return file;
}

std::filesystem::path get_include_directory() { return get_install_prefix() / "include"; }
std::filesystem::path get_data_directory() { return get_install_prefix() / "share" / "schedlab"; }

std::filesystem::path get_subprocess_executable() {
  return get_library_file().parent_path() / "schedlab" / "schedlab-subprocess";
}

std::filesystem::path get_module_file(std::string_view name) {
  return get_library_file().parent_path() / "schedlab" / fmt::format("{}.so", name);
}

bool has_module(std::string_view name) { return std::filesystem::exists(get_module_file(name)); }

void* load_module_symbol(std::string_view name, const char* symbol) {
  if (!has_module(name)) {
    throw InputError(fmt::format("this schedlab was built without its {} module", name));
  }
  void* module = ::dlopen(get_module_file(name).c_str(), RTLD_LAZY);
  void* address = module == nullptr ? nullptr : ::dlsym(module, symbol);
  if (address == nullptr) {
    const std::string error = ::dlerror();
    throw InputError(fmt::format("cannot load the {} module: {}{}", name, error, suggest_package(error)));
  }
  return address;
}

} // namespace schedlab
