#include "experiments/cli/command_line.hpp"
#include "policies/loader/load_policy.hpp"
#include "sched/support/installation.hpp"
#include "sched/support/plugin_file.hpp"

#include <fmt/format.h>

#include <unistd.h>

#include <cstring>

namespace schedlab::cli {
namespace {

// Runs the command line in the Python package, whose version must be the first argument.
constexpr const char* python_program = R"(
import sys
del sys.path[:sys.path[0] == ""]
try:
    import schedlab.__main__
except ImportError as error:
    problem = f"cannot import the package schedlab: {error}"
else:
    if schedlab.__version__ == sys.argv[1]:
        sys.exit(schedlab.__main__.main(sys.argv[2:]))
    problem = f"has schedlab {schedlab.__version__}, and this command is {sys.argv[1]}"
print(f"schedlab: a Python policy or `optimal` needs the Python package, but {sys.executable} {problem}",
      "Run `./bootstrap python` or `pip install .` in schedlab's source directory, and activate that environment or "
      "set SCHEDLAB_PYTHON to its interpreter", sep="\n", file=sys.stderr)
sys.exit(2)
)";

// Replaces this process with an interpreter that runs the same command.
[[noreturn]] void restart_in_python(std::span<char*> arguments) {
  const char* selected = std::getenv("SCHEDLAB_PYTHON");
  const char* interpreter = selected != nullptr                               ? selected
                            : ::access(SCHEDLAB_PYTHON_EXECUTABLE, X_OK) == 0 ? SCHEDLAB_PYTHON_EXECUTABLE
                                                                              : "python3";
  const std::string version(get_version());
  std::vector<const char*> words{interpreter, "-c", python_program, version.c_str()};
  words.insert(words.end(), arguments.begin() + 1, arguments.end());
  words.push_back(nullptr);
  ::execvp(interpreter, const_cast<char* const*>(words.data()));
  fmt::print(stderr,
             "schedlab: cannot start {} for a Python policy: {}; set SCHEDLAB_PYTHON to an interpreter that has the "
             "package schedlab\n",
             interpreter, std::strerror(errno));
  std::exit(2);
}

// A sweep loads the policies of its config before it writes anything, but other commands load theirs in a child.
void restart_for_python_policies(std::span<char*> arguments) {
  for (std::size_t index = 1; index < arguments.size(); ++index) {
    const std::string_view word = arguments[index];
    const std::string_view value = word.substr(word.starts_with("--policy=") ? word.find('=') + 1 : 0);
    if ((value != word || arguments[index - 1] == std::string_view("--policy")) &&
        is_python_file(value.substr(0, value.find(':')))) {
      restart_in_python(arguments);
    }
  }
  set_python_policy_loader([arguments, process_id = ::getpid()](const Spec& policy) -> LoadedPolicy {
    if (::getpid() == process_id) {
      restart_in_python(arguments);
    }
    throw InputError(fmt::format("{}: run this command as `python -m schedlab`", policy.name));
  });
}

} // namespace
} // namespace schedlab::cli

int main(int argc, char** argv) {
  const std::span<char*> arguments(argv, static_cast<std::size_t>(argc));
  schedlab::cli::restart_for_python_policies(arguments);
  std::error_code ignored;
  return schedlab::cli::run_command_line({std::filesystem::read_symlink("/proc/self/exe", ignored).string()},
                                         arguments);
}
