#include "experiments/results/result.hpp"

#include "experiments/results/metrics.hpp"
#include "sched/engine/settings_table.hpp"
#include "sched/support/json_reader.hpp"
#include "sched/support/text.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <bitset>

namespace schedlab {

void to_json(Json& object, const JobResult& job) {
  object = {{"name", job.name},
            {"release_time", job.release_time},
            {"flow_time", job.flow_time},
            {"stretch", job.stretch ? Json(job.stretch.value()) : Json()}};
}

namespace {

constexpr std::string_view format_name = "schedlab-result";
constexpr int format_version = 1;

// A key of the result format. One table of fields drives both writing and reading.
struct Field {
  enum class Presence : std::uint8_t { always, if_ok, optional };

  std::string name;
  Presence presence;
  std::function<Json(const Result&)> get; // Returns a discarded value to omit the key.
  std::function<void(Result&, const JsonView&)> set;
};
using Presence = Field::Presence;

Json make_omitted_value() { return Json::value_t::discarded; }

void read_into(std::string& text, const JsonView& value) { text = value.text(); }
void read_into(bool& flag, const JsonView& value) { flag = value.flag(); }
void read_into(double& number, const JsonView& value) { number = value.number(); }
void read_into(std::uint64_t& number, const JsonView& value) { number = value.integer(); }
void read_into(std::uint32_t& number, const JsonView& value) { number = value.integer(no_index); }
void read_into(std::vector<std::string>& texts, const JsonView& value) {
  for (const JsonView& item : value.items()) {
    texts.push_back(item.text());
  }
}

void read_into(std::vector<JobResult>& jobs, const JsonView& value) {
  for (const JsonView& item : value.items()) {
    const std::optional<JsonView> stretch = item.find("stretch");
    jobs.push_back({item["name"].text(), item["release_time"].number(), item["flow_time"].number(),
                    stretch ? std::optional(stretch.value().number()) : std::nullopt});
  }
}

template <class Value> Field make_field(const char* name, Value Result::* member, Presence presence) {
  return {
      name, presence,
      [=](const Result& result) { return presence == Presence::if_ok && !result.ok() ? Json() : Json(result.*member); },
      [=](Result& result, const JsonView& value) { read_into(result.*member, value); }};
}

template <class Value> Field make_nonempty_field(const char* name, Value Result::* member) {
  Field field = make_field(name, member, Presence::optional);
  field.get = [=](const Result& result) {
    return (result.*member).empty() ? make_omitted_value() : Json(result.*member);
  };
  return field;
}

template <class Value> Field make_nullable_field(const char* name, std::optional<Value> Result::* member) {
  return {name, Presence::optional,
          [=](const Result& result) { return result.*member ? Json((result.*member).value()) : Json(); },
          [=](Result& result, const JsonView& value) { read_into((result.*member).emplace(), value); }};
}

Field make_metric_field(const Metric& metric) {
  return {std::string(metric.key), Presence::optional,
          [&](const Result& result) {
            const std::optional<double> value = metric.get_value(result);
            return !value                               ? Json()
                   : metric.quantity == Quantity::count ? Json(static_cast<std::uint64_t>(value.value()))
                                                        : Json(value.value());
          },
          [&](Result& result, const JsonView& value) {
            result.*metric.member =
                metric.quantity == Quantity::count ? static_cast<double>(value.integer()) : value.number();
          }};
}

Field make_real_run_field(const char* name, bool Result::* member) {
  return {name, Presence::optional,
          [=](const Result& result) {
            return result.backend == BackendKind::real ? Json(result.*member) : make_omitted_value();
          },
          [=](Result& result, const JsonView& value) { result.*member = value.flag(); }};
}

Field make_provenance_field(const char* name, std::string Provenance::* member) {
  return {name, Presence::optional,
          [=](const Result& result) {
            return (result.provenance.*member).empty() ? make_omitted_value() : Json(result.provenance.*member);
          },
          [=](Result& result, const JsonView& value) { result.provenance.*member = value.text(); }};
}

Field make_setting_field(const Setting& setting) {
  return {std::string(setting.name), Presence::optional,
          [&](const Result& result) { return setting.to_json(result.settings); },
          [&](Result& result, const JsonView& value) { setting.assign(result.settings, value); }};
}

std::vector<Field> make_fields() {
  const auto ignore = [](Result&, const JsonView&) {};
  std::vector<Field> fields{
      {"format", Presence::always, [](const Result&) { return Json(format_name); },
       [](Result&, const JsonView& value) {
         if (value.text() != format_name) {
           value.reject(fmt::format("is {}, not {}", value.text(), format_name));
         }
       }},
      {"version", Presence::always, [](const Result&) { return Json(format_version); },
       [](Result&, const JsonView& value) {
         if (value.integer() != format_version) {
           value.reject(fmt::format("{} version {} is unknown to this schedlab, which reads up to version {}",
                                    format_name, value.integer(), format_version));
         }
       }},
      make_field("status", &Result::status, Presence::always),
      make_field("workload", &Result::workload, Presence::always),
      make_field("machine", &Result::machine, Presence::always),
      make_field("policy", &Result::policy, Presence::always),
      make_nonempty_field("policy_name", &Result::policy_name),
      {"backend", Presence::always, [](const Result& result) { return Json(get_enum_name(result.backend)); },
       [](Result& result, const JsonView& value) { result.backend = parse_backend(value.text()); }}};
  std::ranges::transform(get_setting_table(), std::back_inserter(fields), make_setting_field);
  fields.insert(fields.end(), {make_field("repeat", &Result::repeat, Presence::optional),
                               make_field("tasks", &Result::tasks, Presence::if_ok),
                               make_field("makespan", &Result::makespan, Presence::if_ok),
                               make_field("setup_time", &Result::setup_time, Presence::if_ok),
                               make_field("bytes_transferred", &Result::bytes_transferred, Presence::if_ok),
                               make_field("lower_bound", &Result::lower_bound, Presence::if_ok),
                               {"ratio_to_bound", Presence::optional,
                                [](const Result& result) {
                                  const auto ratio = result.ratio_to_bound();
                                  return ratio ? Json(*ratio) : Json();
                                },
                                ignore},
                               make_field("utilisation", &Result::utilisation, Presence::if_ok)});
  for (const Metric& metric : get_metrics()) {
    if (metric.member != nullptr) {
      fields.push_back(make_metric_field(metric));
    }
  }
  fields.insert(fields.end(), {make_nullable_field("resolution", &Result::resolution),
                               make_nullable_field("interval_source", &Result::interval_source),
                               make_nullable_field("draws", &Result::draw_count),
                               make_nullable_field("is_optimal", &Result::is_optimal),
                               make_real_run_field("verified", &Result::verified),
                               make_real_run_field("stand_ins", &Result::stand_ins),
                               make_field("extrapolated", &Result::extrapolated, Presence::optional),
                               make_nonempty_field("notes", &Result::notes),
                               make_nonempty_field("unused_keys", &Result::unused_keys),
                               make_nonempty_field("trace", &Result::trace),
                               make_provenance_field("id", &Provenance::id),
                               make_provenance_field("schedlab", &Provenance::schedlab),
                               make_provenance_field("build_hash", &Provenance::build_hash),
                               make_provenance_field("workload_hash", &Provenance::workload_hash),
                               make_provenance_field("machine_hash", &Provenance::machine_hash),
                               make_provenance_field("policy_hash", &Provenance::policy_hash),
                               make_provenance_field("workload_path", &Provenance::workload_path),
                               make_provenance_field("machine_path", &Provenance::machine_path),
                               make_provenance_field("policy_path", &Provenance::policy_path),
                               make_provenance_field("host", &Provenance::host),
                               make_provenance_field("date", &Provenance::date),
                               make_nonempty_field("jobs", &Result::jobs)});
  return fields;
}

const std::vector<Field>& get_fields() {
  static const std::vector<Field> fields = make_fields();
  return fields;
}

// A SAX handler that fills a Result without building a DOM, because `compare` may read hundreds of thousands.
class ResultReader : public JsonReader<ResultReader> {
public:
  static constexpr bool allows_comments = false;

  template <class Value> void on_scalar(const Value& value) {
    if (!std::is_null_pointer_v<Value> || get_depth() != 1) {
      store_value(value);
    }
  }
  bool on_key(const std::string& name);
  void on_open(Json::value_t type) {
    if (get_depth() > 1) {
      containers_.resize(std::max(containers_.size(), get_depth() - 1));
      containers_[get_depth() - 2].open(type);
    } else if (type != Json::value_t::object) {
      throw InputError("expected an object");
    }
  }
  void on_close(Json::value_t /*type*/) {
    if (get_depth() > 0) {
      store_value(containers_[get_depth() - 1].close({}));
    }
  }
  static bool parse_error(std::size_t position, const std::string& /*token*/, const Json::exception& /*error*/) {
    throw InputError(fmt::format("not valid JSON at column {}", position));
  }

  Result finish();

private:
  void store_value(Json value);

  Result result_;
  std::size_t field_index_ = 0;
  std::size_t expected_index_ = 0;
  std::bitset<128> seen_fields_;
  std::bitset<128> assigned_fields_;
  std::vector<JsonContainerBuilder> containers_; // The open containers within a field's value, by depth.
};

bool ResultReader::on_key(const std::string& name) {
  if (get_depth() > 1) {
    containers_[get_depth() - 2].add_key(name);
    return true;
  }
  // The search starts after the previous key, because keys are usually in table order.
  const std::size_t count = get_fields().size();
  field_index_ = count;
  for (std::size_t step = 0; step < count && field_index_ == count; ++step) {
    if (const std::size_t index = (expected_index_ + step) % count; get_fields()[index].name == name) {
      field_index_ = index;
    }
  }
  if (field_index_ < count && seen_fields_[field_index_]) {
    throw InputError(fmt::format("the key \"{}\" is given twice", name));
  }
  seen_fields_.set(field_index_);
  expected_index_ = field_index_ + 1;
  return true;
}

void ResultReader::store_value(Json value) {
  if (get_depth() == 0) {
    throw InputError("expected an object");
  }
  if (get_depth() > 1) {
    containers_[get_depth() - 2].add_value(std::move(value));
  } else if (field_index_ < get_fields().size()) { // Unknown keys are ignored.
    get_fields()[field_index_].set(result_, JsonView(value, get_fields()[field_index_].name));
    assigned_fields_.set(field_index_);
  }
}

Result ResultReader::finish() {
  for (std::size_t index = 0; index < get_fields().size(); ++index) {
    const Field& field = get_fields()[index];
    if (!assigned_fields_[index] &&
        (field.presence == Presence::always || (field.presence == Presence::if_ok && result_.ok()))) {
      throw InputError(fmt::format("not a {}: the key \"{}\" is missing", format_name, field.name));
    }
  }
  return std::move(result_);
}

} // namespace

std::optional<double> Result::ratio_to_bound() const {
  return ok() && lower_bound > 0 ? std::optional(makespan / lower_bound) : std::nullopt;
}

Json result_to_json(const Result& result) {
  Json object = Json::object();
  object.get_ref<Json::object_t&>().reserve(get_fields().size());
  for (const Field& field : get_fields()) {
    if (Json value = field.get(result); !value.is_discarded()) {
      object[field.name] = std::move(value);
    }
  }
  return object;
}

std::string format_json_line(const Json& object) { return object.dump(-1, ' ', false, Json::error_handler_t::replace); }

std::string format_result_line(const Result& result) { return format_json_line(result_to_json(result)); }

bool has_result_prefix(std::string_view text) {
  const std::string start = fmt::format(R"({{"format":"{}",)", format_name);
  return !text.empty() && (text.starts_with(start) || start.starts_with(text));
}

bool is_truncated_result(std::string_view line) {
  try {
    return has_result_prefix(line) && Json::parse(line).is_discarded();
  } catch (const Json::parse_error& error) {
    return error.byte > line.size();
  } catch (const Json::exception&) {
    return false;
  }
}

Result parse_result(std::string_view line) {
  ResultReader reader;
  reader.parse(line);
  return reader.finish();
}

} // namespace schedlab
