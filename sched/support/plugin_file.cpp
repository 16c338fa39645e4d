#include "sched/support/plugin_file.hpp"

#include "sched/support/digest.hpp"
#include "sched/support/file_lock.hpp"
#include "sched/support/files.hpp"
#include "sched/support/installation.hpp"
#include "sched/support/shell.hpp"
#include "sched/support/text.hpp"

#include <schedlab/error.hpp>
#include <schedlab/plugin.hpp>

#include <fmt/format.h>

#include <dlfcn.h>

#include <atomic>
#include <cstring>
#include <map>
#include <mutex>
#include <vector>

namespace schedlab {
namespace {

namespace fs = std::filesystem;

std::atomic<const char*> plugin_debug_flag = "-g1";

std::string get_lower_case_extension(std::string_view name) {
  return to_lower_case(fs::path(name).extension().string());
}

// Returns the prerequisites of a make rule that the compiler wrote with -MMD.
std::vector<fs::path> parse_prerequisites(std::string_view make_rule) {
  std::vector<fs::path> files;
  std::string path;
  for (std::size_t offset = make_rule.find(':') + 1; offset < make_rule.size(); ++offset) {
    const std::string_view pair = make_rule.substr(offset, 2);
    if (pair == "\\ " || pair == "\\#" || pair == "$$") {
      path += make_rule[++offset];
    } else if (pair != "\\\n" && make_rule[offset] != ' ' && make_rule[offset] != '\n') {
      path += make_rule[offset];
    } else if (!path.empty()) {
      files.emplace_back(std::exchange(path, {}));
    }
  }
  return files;
}

// The cache directory of one source file. It contains the dependency list of the latest compilation, and a library for
// each version of those dependencies.
class PluginBuildCache {
public:
  explicit PluginBuildCache(const fs::path& source) : name_(source.string()) {
    // Floating-point contraction is off, as in libschedlab. -Bsymbolic binds the plugin to its own definitions.
    command_ =
        fmt::format("${{CXX:-c++}} -std=c++20 -O2 {} -ffp-contract=off -fPIC -shared -I{} -x c++ {} -x none "
                    "$CXXFLAGS {} -Wl,-z,defs,-Bsymbolic",
                    plugin_debug_flag.load(), quote_shell_word(get_include_directory().string()),
                    quote_shell_word(fs::absolute(source).string()), quote_shell_word(get_library_file().string()));
    const std::string compiler_identity = run_shell(R"(${CXX:-c++} --version && echo "$CXX $CXXFLAGS")",
                                                    fmt::format("{} needs a C++20 compiler; set CXX to one:", name_));
    directory_ =
        get_cache_directory() / "plugins" /
        compute_digest(fmt::format("{}\n{}\n{}\n{}", command_, compiler_identity, interface_mark, get_version()));
  }

  PluginFile find_or_compile() const {
    static std::mutex mutex; // FileLock does not exclude the threads of one process.
    const std::scoped_lock thread_lock(mutex);
    const FileLock process_lock = lock_directory();
    const fs::path make_rule = directory_ / "inputs.d";
    if (fs::exists(make_rule)) {
      if (PluginFile plugin = describe_build(parse_prerequisites(read_text(make_rule))); fs::exists(plugin.library)) {
        return plugin;
      }
    }
    const fs::path new_library = directory_ / "fresh";
    const auto start_time = fs::file_time_type::clock::now();
    fmt::print(stderr, "schedlab: compiling {}\n", name_);
    fmt::print(stderr, "{}",
               run_shell(fmt::format("{} -MMD -MT plugin -MF {} -o {}", command_, quote_shell_word(make_rule.string()),
                                     quote_shell_word(new_library.string())),
                         name_ + " does not compile:"));
    const std::vector<fs::path> inputs = parse_prerequisites(read_text(make_rule));
    PluginFile plugin = describe_build(inputs);
    for (const fs::path& input : inputs) {
      if (const auto modification_time = fs::last_write_time(input);
          modification_time > start_time && modification_time <= fs::file_time_type::clock::now()) {
        throw InputError(fmt::format("{} changed while it was being compiled; run again", input.string()));
      }
    }
    fs::rename(new_library, plugin.library);
    return plugin;
  }

private:
  FileLock lock_directory() const {
    try {
      FileLock lock(directory_ / "lock");
      if (!lock.acquire_silently()) {
        throw RunError(fmt::format("{}: cannot lock: {}", directory_.string(), std::strerror(errno)));
      }
      return lock;
    } catch (const RunError& error) {
      throw RunError(
          fmt::format("cannot compile {}: {}; set XDG_CACHE_HOME to another directory", name_, error.what()));
    }
  }

  PluginFile describe_build(const std::vector<fs::path>& inputs) const {
    std::string all_digests;
    std::string user_digests;
    std::vector<fs::path> sources;
    for (const fs::path& input : inputs) {
      const std::string content_digest = fs::exists(input) ? compute_file_digest(input) : "gone";
      all_digests += content_digest;
      if (input.parent_path().filename() != "schedlab" ||
          !fs::exists(get_include_directory() / "schedlab" / input.filename())) {
        user_digests += content_digest;
        sources.push_back(input);
      }
    }
    const char* flags = std::getenv("CXXFLAGS");
    return {name_, directory_ / (compute_digest(all_digests) + ".so"),
            compute_digest(user_digests + (flags == nullptr ? "" : flags)), sources};
  }

  std::string name_;
  std::string command_;
  fs::path directory_;
};

void check_interface_version(const PluginFile& plugin) {
  const std::string bytes = read_text(plugin.library);
  const std::string_view prefix = SCHEDLAB_INTERFACE_PREFIX;
  const std::size_t mark_offset = bytes.find(prefix);
  if (mark_offset == std::string::npos) {
    throw InputError(fmt::format("{} is not a schedlab plugin: it was not built from schedlab's headers", plugin.name));
  }
  if (const std::string_view plugin_version = bytes.c_str() + mark_offset + prefix.size();
      plugin_version != SCHEDLAB_INTERFACE_VERSION) {
    throw InputError(
        fmt::format("{} was built for plugin interface {:.16}, and this schedlab has interface {}; rebuild it",
                    plugin.name, plugin_version, SCHEDLAB_INTERFACE_VERSION));
  }
}

auto& get_python_dependencies() {
  static std::map<fs::path, std::vector<fs::path>> dependencies;
  return dependencies;
}

PluginFile describe_python_file(const fs::path& file) {
  PluginFile plugin{file.string(), fs::absolute(file), "", get_python_dependencies()[fs::absolute(file)]};
  plugin.sources.insert(plugin.sources.begin(), file);
  for (const fs::path& source : plugin.sources) {
    plugin.digest = compute_digest(plugin.digest + compute_file_digest(source));
  }
  return plugin;
}

} // namespace

bool is_python_file(std::string_view name) { return get_lower_case_extension(name) == ".py"; }

void set_python_dependencies(const fs::path& file, std::vector<fs::path> dependencies) {
  get_python_dependencies()[fs::absolute(file)] = std::move(dependencies);
}

bool is_plugin(std::string_view name) {
  const std::string extension = get_lower_case_extension(name);
  return extension == ".cpp" || extension == ".cc" || extension == ".cxx" || extension == ".so" || extension == ".py";
}

PluginFile prepare_plugin(const fs::path& file) {
  if (is_python_file(file.string())) {
    return describe_python_file(file);
  }
  const std::string content_digest = compute_file_digest(file); // This also reports an unreadable source file.
  PluginFile plugin = get_lower_case_extension(file.string()) == ".so"
                          ? PluginFile{file.string(), fs::absolute(file), content_digest, {file}}
                          : PluginBuildCache(file).find_or_compile();
  check_interface_version(plugin);
  return plugin;
}

void enable_plugin_debug_information() { plugin_debug_flag = "-g"; }

void* open_plugin(const PluginFile& plugin) {
  if (is_python_file(plugin.name)) {
    throw InputError(fmt::format("{}: a Python file can be a policy, but not a workload; build a schedlab.Workload "
                                 "in Python, and write it with its method save()",
                                 plugin.name));
  }
  void* handle = ::dlopen(plugin.library.c_str(), RTLD_NOW);
  if (handle == nullptr) {
    throw InputError(fmt::format("cannot load {}: {}", plugin.name, ::dlerror()));
  }
  return handle;
}

} // namespace schedlab
