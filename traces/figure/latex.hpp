#pragma once

#include <string>

namespace schedlab {

// Returns LaTeX source that typesets `text`. Greek letters and the symbols that schedlab prints become commands. Other
// characters outside ASCII stay UTF-8.
std::string escape_latex(const std::string& text);

} // namespace schedlab
