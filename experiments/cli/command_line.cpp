#include "experiments/cli/command_line.hpp"

#include "experiments/cli/command.hpp"
#include "sched/support/backtrace.hpp"
#include "sched/support/installation.hpp"
#include "sched/support/text.hpp"

#include <schedlab/error.hpp>

#include <CLI/CLI.hpp>

#include <csignal>
#include <iostream>
#include <span>

namespace schedlab::cli {
namespace {

std::vector<std::string> program_launcher;

// Throws an InputError that suggests the nearest name for an unknown option or command, which CLI11's message does not.
void reject_unknown_arguments(const CLI::App& program) {
  const CLI::App* parser = &program;
  while (!parser->get_subcommands().empty()) {
    parser = parser->get_subcommands().front();
  }
  const std::vector<std::string> unknown = parser->remaining();
  if (unknown.empty()) {
    return;
  }
  std::vector<std::string> known;
  if (unknown[0].starts_with('-')) {
    for (const CLI::Option* option :
         parser->get_options([](const CLI::Option* candidate) { return candidate->nonpositional(); })) {
      known.push_back(option->get_name());
    }
    throw InputError(format_unknown_name("option", unknown[0].substr(0, unknown[0].find('=')), known));
  }
  for (const CLI::App* command : parser->get_subcommands({})) {
    known.push_back(command->get_name());
  }
  if (!known.empty()) {
    throw InputError(format_unknown_name("command", unknown[0], known));
  }
}

CLI::App* add_command_parser(CLI::App& program, const Command& command) {
  CLI::App* parent = &program;
  const std::size_t space = command.name.find(' ');
  if (space != std::string::npos) {
    const std::string group = command.name.substr(0, space);
    const auto found = program.get_subcommands([&](CLI::App* other) { return other->get_name() == group; });
    parent =
        found.empty()
            ? program.add_subcommand(group, "Create a machine file from another tool's data")->require_subcommand(1)
            : found[0];
  }
  CLI::App* parser = parent->add_subcommand(command.name.substr(space + 1), command.description);
  for (const Argument& argument : command.arguments) {
    if (argument.arity == Arity::none) {
      parser->add_flag(argument.name, argument.help);
      continue;
    }
    CLI::Option* option = parser->add_option(argument.name, argument.help)->required(argument.required);
    if (argument.arity == Arity::many) {
      option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
      if (!argument.name.starts_with('-')) {
        option->expected(-1)->allow_extra_args();
      }
    }
  }
  return parser;
}

int run_program(int argc, const char* const* argv) {
  CLI::App program("schedlab: run a scheduling policy on real CPU and CUDA workers, or under SimGrid", "schedlab");
  program.set_version_flag("--version", "schedlab " + std::string(get_version()));
  program.require_subcommand(1);
  // Building the parsers of all commands takes longer than a small simulation.
  std::span<const Command> commands = get_commands();
  if (const auto named = std::ranges::find(commands, std::string_view(argc > 1 ? argv[1] : ""), &Command::name);
      named != commands.end()) {
    commands = {named, 1};
  }
  std::vector<CLI::App*> parsers;
  for (const Command& command : commands) {
    parsers.push_back(add_command_parser(program, command));
  }
  if (argc == 1) {
    std::cerr << program.help();
    return 2;
  }
  try {
    program.parse(argc, argv);
  } catch (const CLI::Success& help) {
    return program.exit(help);
  } catch (const CLI::ParseError& error) {
    reject_unknown_arguments(program);
    program.exit(error);
    return 2;
  }
  const auto selected_parser = std::ranges::find_if(parsers, [](const CLI::App* parser) { return parser->parsed(); });
  const Command& command = commands[static_cast<std::size_t>(selected_parser - parsers.begin())];
  std::map<std::string, std::vector<std::string>> values;
  for (const Argument& argument : command.arguments) {
    values[argument.get_key()] = (*selected_parser)->get_option(argument.get_key())->results();
  }
  const int status = command.run(Arguments(std::move(values)));
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    throw RunError("cannot write to standard output");
  }
  return status;
}

} // namespace

const std::vector<std::string>& get_launcher() { return program_launcher; }

int run_command_line(std::vector<std::string> launcher, std::span<const char* const> arguments) {
  program_launcher = std::move(launcher);
  std::signal(SIGXFSZ, SIG_IGN); // Exceeding RLIMIT_FSIZE then fails the write, as a full disk does.
  install_backtrace_handler();
  try {
    return run_program(static_cast<int>(arguments.size()), arguments.data());
  } catch (const InputError& error) {
    std::cerr << "schedlab: " << error.what() << '\n';
    return 2;
  } catch (const std::bad_alloc&) {
    std::cerr << "schedlab: out of memory\n";
    return 1;
  } catch (const std::exception& error) {
    std::cerr << "schedlab: " << error.what() << '\n';
    return 1;
  }
}

} // namespace schedlab::cli
