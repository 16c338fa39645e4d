#include "experiments/results/titles.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <ranges>

namespace schedlab {

std::string format_key_title(std::string_view key) {
  static const std::map<std::string_view, std::string_view> acronyms{{"ccr", "CCR"}, {"cpus", "CPUs"}, {"cv", "CV"},
                                                                     {"gpu", "GPU"}, {"gpus", "GPUs"}, {"mtbf", "MTBF"},
                                                                     {"ram", "RAM"}};
  const std::size_t dot = key.find('.');
  const std::string_view parameter = key.substr(dot + 1);
  std::vector<std::string_view> words;
  for (const auto part :
       std::views::split(parameter == "name" || parameter == label_key ? key.substr(0, dot) : parameter, '_')) {
    const auto acronym = acronyms.find(std::string_view(part));
    words.push_back(acronym == acronyms.end() ? std::string_view(part) : acronym->second);
  }
  std::string title = fmt::to_string(fmt::join(words, " "));
  if (!title.empty()) {
    title[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(title[0])));
  }
  return title;
}

std::string start_in_lower_case(std::string title) {
  if (title.size() > 1 && std::isupper(static_cast<unsigned char>(title[1])) == 0) {
    title[0] = static_cast<char>(std::tolower(static_cast<unsigned char>(title[0])));
  }
  return title;
}

std::string format_metric_title(const Metric& metric, bool is_relative, const std::set<std::string>& baselines) {
  if (!is_relative) {
    return std::string(metric.title);
  }
  const std::string baseline = baselines.size() == 1 ? *baselines.begin() : "the baseline";
  return metric.key == "makespan" ? "Speed-up over " + baseline
                                  : fmt::format("{}: improvement over {}", metric.title, baseline);
}

std::string format_group_title(BackendKind backend, std::span<const std::string> keys,
                               std::span<const std::string> values, const std::string& version, bool names_backend) {
  std::vector<std::string> parts{format_group_label(keys, values), version};
  if (names_backend) {
    parts.emplace_back(backend == BackendKind::sim ? "simulated" : "real");
  }
  std::erase(parts, "");
  return parts.empty() ? "default" : fmt::to_string(fmt::join(parts, ", "));
}

} // namespace schedlab
