#pragma once

namespace schedlab {

// The main function of schedlab-subprocess, whose arguments are the name of a SubprocessFunction or a server, and the
// caller's process id. Stdin is a socket that carries the request and the outcome.
[[noreturn]] void serve_subprocess_call(int argument_count, char** arguments);

} // namespace schedlab
