#include "experiments/results/report_sections.hpp"

#include "experiments/results/figures/layout.hpp"
#include "experiments/results/pairing.hpp"
#include "experiments/results/titles.hpp"
#include "experiments/results/variation.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace schedlab {
namespace {

constexpr std::size_t max_case_count = 200;
constexpr std::size_t max_facet_count = 16;
constexpr std::size_t max_heat_map_count = 6;

using Names = std::vector<std::string>;

// One entry of a section's second list.
struct View {
  const Metric* metric;
  bool is_relative;

  std::string get_name() const {
    return !is_relative                ? std::string(metric->title)
           : metric->key == "makespan" ? "Speed-up over the baseline"
                                       : fmt::format("{}, against the baseline", metric->title);
  }
};

// A section has a figure for each case and view.
class Section {
public:
  Section(const char* id, const char* title, const char* case_title = "Case")
      : json_{{"id", id},         {"title", title},         {"caseTitle", case_title},
              {"initialCase", 0}, {"notes", Json::array()}, {"cases", Json::array()}} {}

  // Returns the object of the case `label`, which is added if it is new.
  Json& add_figure(const std::string& label, const std::string& view, const figure::Canvas& canvas) {
    const auto [entry, is_new] = case_indices_.try_emplace(label, case_indices_.size());
    if (is_new) {
      json_["cases"].push_back({{"label", label}, {"figures", Json::object()}});
    }
    Json& item = json_["cases"][entry->second];
    item["figures"][view] = canvas.format_svg();
    return item;
  }
  void add_note(const std::string& note) { json_["notes"].push_back(note); }
  void note_omitted_figures(std::size_t count, std::size_t max_count, const std::string& description) {
    if (count > max_count) {
      add_note(fmt::format("Of {} {}, the first {} are listed; `schedlab plot` draws any other.", count, description,
                           max_count));
    }
  }
  void select_case(const std::string& label) {
    if (case_indices_.contains(label)) {
      json_["initialCase"] = case_indices_.at(label);
    }
  }
  void append_to(Json& sections) {
    if (!case_indices_.empty()) {
      sections.push_back(std::move(json_));
    }
  }

private:
  Json json_;
  std::map<std::string, std::size_t> case_indices_;
};

struct Case {
  std::string label;
  ComparisonGroup group;
};

std::string append_backend(const std::string& label, BackendKind backend) {
  return fmt::format("{} ({})", label, backend == BackendKind::sim ? "simulated" : "real");
}

Json make_case_table(const ComparisonGroup& group, const CompareOptions& options) {
  const Metric& metric = find_metric(options.metric);
  Json rows = Json::array({Names{"policy", "runs", start_in_lower_case(std::string(metric.title)), "over the bound",
                                 start_in_lower_case(format_metric_title(metric, true, {group.baseline})),
                                 "win/tie/loss", "transferred", "utilisation"}});
  const auto format_mean = [](const std::optional<Estimate>& mean, Quantity quantity) {
    return mean ? figure::format_estimate(mean.value(), quantity) : "";
  };
  for (const PolicySummary& policy : group.policies) {
    const bool is_baseline = policy.policy == group.baseline;
    rows.push_back(Names{policy.policy,
                         std::to_string(policy.run_count) +
                             (policy.is_complete() ? "" : " (" + figure::describe_incomplete_runs(policy) + ")"),
                         format_mean(policy.mean, metric.quantity), format_mean(policy.ratio_to_bound, Quantity::ratio),
                         is_baseline      ? "baseline"
                         : policy.speedup ? format_ratio(policy.speedup.value()) + ' ' +
                                                format_ratio_interval(policy.speedup.value())
                                          : "",
                         is_baseline ? "" : fmt::format("{}/{}/{}", policy.wins, policy.ties, policy.losses),
                         format_quantity(Quantity::bytes, policy.bytes_transferred),
                         format_quantity(Quantity::fraction, policy.utilisation)});
  }
  return rows;
}

// Returns the largest case in which no policy lacks a run, unless it has under half the size of the first case.
const Case& choose_initial_case(const std::vector<Case>& cases) {
  const auto get_size = [](const Case& item) { return item.group.instance_count * item.group.policies.size(); };
  const auto get_complete_size = [&](const Case& item) {
    return std::ranges::any_of(item.group.policies, &PolicySummary::missing_count) ? 0 : get_size(item);
  };
  const Case& largest = *std::ranges::max_element(cases, {}, get_complete_size);
  return 2 * get_complete_size(largest) >= get_size(cases.front()) ? largest : cases.front();
}

class ReportSections {
public:
  ReportSections(std::span<const Result> results, const CompareOptions& options, Names& notes)
      : paired_(results), options_(options), notes_(notes), policies_(figure::list_policy_labels(paired_)),
        varying_settings_(list_varying_settings(results)) {
    ResultKeys keys;
    std::map<std::string, std::set<std::string>> values;
    for (const Result& result : results) {
      for (const auto& [key, value] : keys.list_parameters(result)) {
        values[key].insert(value);
      }
      for (const std::string& key : varying_settings_) {
        values[key].insert(keys.get_value(result, key));
      }
    }
    for (auto& [key, seen] : values) {
      seen.erase(std::string(not_applicable));
      if (key != "workload.seed" && !key.ends_with(".label") && !key.starts_with("policy.")) {
        grouping_keys_.push_back(key);
      }
      if (key != "workload.seed" && !key.ends_with(".label") &&
          std::ranges::count_if(seen, [](const auto& text) { return std::isfinite(ValueOrder(text).quantity); }) > 1) {
        numeric_keys_.push_back(key);
      }
    }
    add_views(find_applicable_metric(results, options.metric), true);
    add_views(find_metric("makespan"), true);
    for (const char* key :
         {"schedule_length_ratio", "ratio_to_bound", "energy", "mean_flow_time", "mean_stretch", "lost_work"}) {
      if (const Metric& metric = find_metric(key); has_values(metric)) {
        add_views(metric, metric.key == "energy" || metric.key == "mean_flow_time");
      }
    }
  }

  Json make_sections() {
    Json sections = Json::array();
    Section profiles("profile", "Performance profile");
    add_comparison(profiles).append_to(sections);
    make_trade_offs().append_to(sections);
    make_curves().append_to(sections);
    make_heat_maps().append_to(sections);
    profiles.append_to(sections);
    Section prediction("prediction", "Real against predicted");
    if (const auto predictions = figure::list_predictions(paired_, options_); !predictions.empty()) {
      prediction.add_figure({}, {}, figure::draw_predictions(predictions, make_figure_options({})));
    }
    prediction.append_to(sections);
    return sections;
  }

private:
  bool has_values(const Metric& metric) const {
    return std::ranges::any_of(paired_.get_results(),
                               [&](const Result& result) { return metric.get_value(result).has_value(); });
  }

  void add_views(const Metric& metric, bool has_relative_view) {
    if (std::ranges::contains(views_, &metric, &View::metric)) {
      return;
    }
    if (has_relative_view && policies_.size() > 1) {
      views_.push_back({&metric, true});
    }
    views_.push_back({&metric, false});
  }

  CompareOptions make_options(std::string_view metric, Names by) const {
    CompareOptions options = options_;
    options.metric = metric;
    options.by = std::move(by);
    return options;
  }
  figure::FigureOptions make_figure_options(std::string title) const {
    return {.title = std::move(title), .policies = policies_};
  }

  // Returns, for each back end, the pool of all its cases, the pool of each machine, and the single cases.
  std::vector<Case> list_cases(std::string_view metric, Names& notes) const {
    Names by{"workload", "machine"};
    by.insert(by.end(), varying_settings_.begin(), varying_settings_.end());
    const Names machine_keys(by.begin() + 1, by.end());
    auto by_machine = options_.by.empty() ? compare(paired_, make_options(metric, machine_keys)).groups
                                          : std::vector<ComparisonGroup>();
    by_machine.resize(std::min(by_machine.size(), max_case_count));
    by = options_.by.empty() ? by : options_.by;
    const Comparison by_case = compare(paired_, make_options(metric, by));
    const auto& groups = by_case.groups;
    notes.insert(notes.end(), by_case.notes.begin(), by_case.notes.end());
    std::vector<Case> cases;
    const auto add_case = [&](const ComparisonGroup& group, const std::string& label) {
      cases.push_back(
          {append_backend(group.version.empty() ? label : fmt::format("{} ({})", label, group.version), group.backend),
           group});
    };
    const Comparison overall = compare(paired_, make_options(metric, {}));
    for (const BackendKind backend : {BackendKind::sim, BackendKind::real}) {
      for (const ComparisonGroup& group : overall.groups) {
        const auto is_within = [&](const ComparisonGroup& other) {
          return other.backend == backend && other.version == group.version;
        };
        if (const auto count = std::ranges::count_if(groups, is_within); group.backend == backend && count > 1) {
          add_case(group, fmt::format("All {} cases", count));
        }
      }
      for (const ComparisonGroup& group : by_machine) {
        const auto is_pooled = [&](const ComparisonGroup& other) {
          return other.backend == backend && other.version == group.version;
        };
        const auto count = std::ranges::count_if(groups, [&](const ComparisonGroup& other) {
          return is_pooled(other) && std::ranges::equal(std::span(other.values).subspan(1), group.values);
        });
        if (group.backend == backend && count > 1 && count < std::ranges::count_if(groups, is_pooled)) {
          add_case(group, fmt::format("{} workloads on {}", count, format_group_label(machine_keys, group.values)));
        }
      }
      std::size_t count = 0;
      for (const ComparisonGroup& group : groups) {
        count += group.backend == backend ? 1 : 0;
        if (group.backend == backend && count <= max_case_count) {
          add_case(group, format_group_title(backend, by, group.values, {}, false));
        }
      }
      if (count > max_case_count) {
        notes.push_back(
            fmt::format("Of {} {} cases, only the first {} can be selected individually; \"All\" includes every case.",
                        count, get_enum_name(backend), max_case_count));
      }
    }
    return cases;
  }

  // Returns the comparison section, and fills `profiles` for the same cases.
  Section add_comparison(Section& profiles) {
    Section section("comparison", "Comparison");
    std::vector<Case> cases;
    for (std::size_t index = 0; index < views_.size(); ++index) {
      const View& view = views_[index];
      const CompareOptions options = make_options(view.metric->key, {});
      if (Names ignored; index == 0 || views_[index - 1].metric != view.metric) {
        cases = list_cases(options.metric, index == 0 ? notes_ : ignored);
      }
      for (const auto& [label, group] : cases) {
        const auto figure_options = make_figure_options(
            group.instance_count > 1 ? fmt::format("{}, {} instances", label, group.instance_count) : label);
        Json& item = section.add_figure(
            label, view.get_name(), figure::draw_comparison({&group, 1}, options, view.is_relative, figure_options));
        if (index == 0) {
          item["table"] = make_case_table(group, options);
        }
        if (index == 0 && group.instance_count > 1 && group.policies.size() > 1) {
          profiles.add_figure(label, {}, figure::draw_profiles({&group, 1}, options, figure_options));
        }
      }
      if (index == 0) {
        section.select_case(choose_initial_case(cases).label);
        profiles.select_case(choose_initial_case(cases).label);
      }
    }
    return section;
  }

  // Draws makespan against energy for each workload, with a point for each policy, machine and setting.
  Section make_trade_offs() {
    Section section("energy", "Makespan against energy", "Workload");
    if (!has_values(find_metric("energy"))) {
      return section;
    }
    Names keys = find_variation(paired_.get_results()).varying;
    std::erase_if(keys, [&](const std::string& key) {
      return key == "seed" || key == "repeat" || key == "backend" ||
             paired_.require_known_key(key).starts_with("workload");
    });
    Names by = keys;
    by.insert(by.begin(), "workload");
    std::vector<ComparisonGroup> makespans = compare(paired_, make_options("makespan", by)).groups;
    std::vector<ComparisonGroup> energies = compare(paired_, make_options("energy", by)).groups;
    std::vector<std::pair<std::string, std::size_t>> starts; // The label and the first group of each workload.
    for (std::size_t index = 0; index < energies.size(); ++index) {
      const std::string label = append_backend(energies[index].values.front(), energies[index].backend);
      if (starts.empty() || starts.back().first != label) {
        starts.emplace_back(label, index);
      }
      energies[index].values.erase(energies[index].values.begin());
    }
    section.note_omitted_figures(starts.size(), max_case_count, "charts of energy");
    for (std::size_t index = 0; index < std::min(starts.size(), max_case_count); ++index) {
      const auto& [label, start] = starts[index];
      const std::size_t count = (index + 1 < starts.size() ? starts[index + 1].second : energies.size()) - start;
      section.add_figure(label, {},
                         figure::draw_trade_off(std::span(makespans).subspan(start, count),
                                                std::span(energies).subspan(start, count), "makespan",
                                                make_options("energy", keys), make_figure_options(label)));
    }
    return section;
  }

  // Returns the groups of `pivot` that have values in two or more columns, each as a pivot of its own.
  static std::vector<Pivot> split_groups(Pivot pivot) {
    std::vector<PivotRow> rows = std::exchange(pivot.rows, {});
    std::vector<Pivot> parts;
    for (PivotRow& row : rows) {
      if (parts.empty() || !row.is_in_group_of(parts.back().rows.front())) {
        parts.push_back(pivot);
      }
      parts.back().rows.push_back(std::move(row));
    }
    std::erase_if(parts, [](const Pivot& part) {
      return std::ranges::none_of(part.rows, [&](const PivotRow& row) {
        return std::ranges::count_if(std::span(row.cells).subspan(part.get_first_value_column()),
                                     [](const PivotCell& cell) { return cell.summary.has_value(); }) > 1;
      });
    });
    return parts;
  }

  // Adds the curves against `key`: over all other keys, and for each combination of them.
  void add_curves(Section& section, const std::string& key, const View& view) const {
    const auto add_figures = [&](std::span<const Pivot> parts, const std::string& suffix) {
      for (const Pivot& part : parts.first(std::min(parts.size(), max_facet_count))) {
        const PivotRow& row = part.rows.front();
        const std::string title =
            part.options.by.empty() && row.version.empty()
                ? "All cases"
                : format_group_title(row.backend, part.options.by, row.values, row.version, false);
        const std::string label = append_backend(title + suffix, row.backend);
        section.add_figure(fmt::format("{}: {}", key.substr(key.find('.') + 1), label), view.get_name(),
                           figure::draw_curves(part, make_figure_options(label)));
      }
    };
    const auto compute_parts = [&](const Names& keys) {
      return split_groups(compute_pivot(paired_, make_options(view.metric->key, keys), key, view.is_relative));
    };
    Names by{"workload.name", "machine.name"};
    Names owner; // The same parameter of two generators or machines may mean different things.
    std::ranges::copy_if(by, std::back_inserter(owner),
                         [&](const auto& name) { return key.starts_with(name.substr(0, name.find('.') + 1)); });
    std::ranges::copy_if(grouping_keys_, std::back_inserter(by), [&](const auto& other) { return other != key; });
    std::ranges::stable_sort(by, {}, [](const std::string& name) {
      return name.starts_with("workload.") ? 0 : name.starts_with("machine.") ? 1 : 2;
    });
    const std::vector<Pivot> facets = compute_parts(by);
    if (const std::vector<Pivot> pools = facets.size() > 1 ? compute_parts(owner) : facets;
        pools.size() < facets.size()) {
      add_figures(pools, ", over all other keys");
    }
    add_figures(facets, {});
    if (&view == views_.data()) {
      section.note_omitted_figures(facets.size(), max_facet_count, "curves against " + key);
    }
  }

  // Calls add_figures(view) for each view. If a figure exceeds a limit, the page gets a note instead.
  template <class AddFigures> void add_each_view(const std::string& description, AddFigures add_figures) {
    try {
      std::ranges::for_each(views_, add_figures);
    } catch (const InputError& error) {
      notes_.push_back(fmt::format("There is no {}: {}.", description, error.what()));
    }
  }

  Section make_curves() {
    Section section("scaling", "Scaling", "Sweep");
    for (const std::string& key : numeric_keys_) {
      add_each_view("curve against " + key, [&](const View& view) { add_curves(section, key, view); });
    }
    return section;
  }

  // Draws a heat map for each pair of numeric swept keys, over all other keys.
  Section make_heat_maps() {
    Section section("heat-map", "Heat map", "Keys");
    std::vector<std::pair<std::string, std::string>> pairs;
    for (std::size_t first = 0; first < numeric_keys_.size(); ++first) {
      for (std::size_t second = first + 1; second < numeric_keys_.size(); ++second) {
        pairs.emplace_back(numeric_keys_[first], numeric_keys_[second]);
      }
    }
    section.note_omitted_figures(pairs.size(), max_heat_map_count, "heat maps");
    pairs.resize(std::min(pairs.size(), max_heat_map_count));
    for (const auto& [x, y] : pairs) {
      const std::string label = fmt::format("{} and {}", format_key_title(x), start_in_lower_case(format_key_title(y)));
      add_each_view(fmt::format("heat map of {} and {}", x, y), [&](const View& view) {
        const Pivot pivot = compute_pivot(paired_, make_options(view.metric->key, {y}), x, view.is_relative);
        section.add_figure(label, view.get_name(), figure::draw_heat_maps(pivot, make_figure_options({})));
      });
    }
    return section;
  }

  PairedResults paired_;
  const CompareOptions& options_;
  Names& notes_;
  Names policies_;
  Names varying_settings_;
  Names grouping_keys_; // The varying settings, and the parameters of workloads and machines.
  Names numeric_keys_;  // The settings and parameters that have several numeric values.
  std::vector<View> views_;
};

} // namespace

Json make_report_sections(std::span<const Result> results, const CompareOptions& options,
                          std::vector<std::string>& notes) {
  return ReportSections(results, options, notes).make_sections();
}

} // namespace schedlab
