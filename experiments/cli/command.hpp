#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace schedlab::cli {

// The number of values that an argument accepts.
enum class Arity : std::uint8_t { none, one, many };

// An option such as "--policy" or "-o,--output", or, with no dash, a positional argument such as "TRACE".
struct Argument {
  std::string name;
  std::string help;
  Arity arity = Arity::one;
  bool required = false;

  std::string get_key() const { return name.substr(name.rfind(',') + 1); }
};

// The parsed values, keyed by the last spelling in each argument's name: "--policy", "--output", "TRACE".
class Arguments {
public:
  explicit Arguments(std::map<std::string, std::vector<std::string>> values) : values_(std::move(values)) {}

  bool has(const std::string& name) const { return !get_values(name).empty(); }
  const std::vector<std::string>& get_values(const std::string& name) const { return values_.at(name); }
  std::string get_value(const std::string& name, const std::string& default_value = {}) const {
    return has(name) ? get_values(name).back() : default_value;
  }

private:
  std::map<std::string, std::vector<std::string>> values_;
};

// Returns the value of `flag`, which must be in [min_value, max_value], or `default_value` if the flag is absent.
std::int64_t get_integer_argument(const Arguments& arguments, const std::string& flag, std::int64_t min_value,
                                  std::int64_t max_value, std::int64_t default_value);
// Returns the value of `flag`, or false if the flag is absent.
bool get_boolean_argument(const Arguments& arguments, const std::string& flag);

// Throws an InputError unless `output`, the value of --output, is a suitable name for a file in the graph format.
void require_graph_extension(const std::filesystem::path& output);
// Returns the status with which shells report termination by `interrupt_signal`, or 0 if that is 0.
inline int get_exit_status(int interrupt_signal) { return interrupt_signal == 0 ? 0 : 128 + interrupt_signal; }

// Returns the declaration of --json for a command that prints JSON Lines.
Argument make_json_flag();

// Prints each of `messages` to standard error as "label: message".
void print_messages(std::string_view label, const std::vector<std::string>& messages);

struct Command {
  std::string name; // A name of two words, such as "import starpu", declares a subcommand.
  std::string description;
  std::vector<Argument> arguments;
  // Returns the exit status. An InputError exits with 2, and any other exception with 1.
  std::function<int(const Arguments&)> run;
};

// A static instance in a command's source file registers the command, with its help and its shell completion.
struct RegisterCommand {
  explicit RegisterCommand(Command command);
};

const std::vector<Command>& get_commands();

} // namespace schedlab::cli
