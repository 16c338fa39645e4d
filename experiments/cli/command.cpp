#include "experiments/cli/command.hpp"

#include "sched/engine/settings_table.hpp"
#include "sched/support/text.hpp"

#include <schedlab/error.hpp>
#include <schedlab/options.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace schedlab::cli {
namespace {

std::vector<Command>& get_command_registry() {
  static std::vector<Command> registry;
  return registry;
}

} // namespace

std::int64_t get_integer_argument(const Arguments& arguments, const std::string& flag, std::int64_t min_value,
                                  std::int64_t max_value, std::int64_t default_value) {
  std::int64_t value = default_value;
  if (arguments.has(flag)) {
    parse_option_value(arguments.get_value(flag), flag, [&](const Options& option, std::string_view key) {
      value = option.integer(key, min_value, max_value);
    });
  }
  return value;
}

bool get_boolean_argument(const Arguments& arguments, const std::string& flag) {
  bool value = false;
  if (arguments.has(flag)) {
    parse_option_value(arguments.get_value(flag), flag,
                       [&](const Options& option, std::string_view key) { value = option.flag(key); });
  }
  return value;
}

void require_graph_extension(const std::filesystem::path& output) {
  if (const std::string extension = to_lower_case(output.extension().string());
      !extension.empty() && extension != ".json") {
    throw InputError(
        fmt::format("--output ({}) must end in .json: the file is in schedlab's graph format", output.string()));
  }
}

Argument make_json_flag() { return {"--json", "Print one JSON object per line", Arity::none}; }

void print_messages(std::string_view label, const std::vector<std::string>& messages) {
  for (const std::string& message : messages) {
    fmt::print(stderr, "{}: {}\n", label, message);
  }
}

RegisterCommand::RegisterCommand(Command command) {
  std::vector<Command>& registry = get_command_registry();
  const auto position = std::ranges::lower_bound(registry, command.name, {}, &Command::name);
  registry.insert(position, std::move(command));
}

const std::vector<Command>& get_commands() { return get_command_registry(); }

} // namespace schedlab::cli
