#pragma once

#include <span>
#include <string>
#include <vector>

namespace schedlab::cli {

// Runs the command that `arguments` name after the program's name, prints any error, and returns the exit status.
// `launcher` holds the words that start this program again, as a Slurm job does.
int run_command_line(std::vector<std::string> launcher, std::span<const char* const> arguments);

const std::vector<std::string>& get_launcher();

} // namespace schedlab::cli
