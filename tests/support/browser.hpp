#pragma once

#include "sched/support/files.hpp"
#include "support/test.hpp"

#include <fmt/format.h>

#include <unistd.h>

namespace schedlab::test {

// Runs `script` at the end of the HTML file `page` in Chromium, and returns the lines of the browser's console.
inline std::string capture_browser_console(const TemporaryDirectory& directory, const std::string& page,
                                           std::string_view script) {
  std::string escaped;
  for (std::size_t index = 0; index < script.size(); ++index) {
    escaped += script.substr(index).starts_with("</") ? "<\\" : script.substr(index, 1);
  }
  const std::string file = directory.write("used.html", read_text(page) + "<script>" + escaped + "</script>");
  return run_shell(fmt::format("chromium --headless --disable-gpu --disable-quic --no-first-run --disable-sync "
                               "--disable-background-networking --disable-component-update {} --user-data-dir={} "
                               "--enable-logging=stderr --window-size=1100,900 --virtual-time-budget=20000 "
                               "--dump-dom file://{} 2>&1 >/dev/null | grep CONSOLE",
                               ::geteuid() == 0 ? "--no-sandbox" : "", directory / "profile", file))
      .out;
}

} // namespace schedlab::test
