// The JSON of a worker class, and of the values that it shares with the rest of a machine file.
#include "sched/machine/machine_json.hpp"

#include "sched/cost/gpu_streams.hpp"
#include "sched/cost/kernel_model.hpp"
#include "sched/cost/model_key.hpp"
#include "sched/support/text.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <numeric>

namespace schedlab::machine_json {

std::vector<JsonView> find_items(const JsonView& object, std::string_view key) {
  const auto list = object.find(key);
  return list ? list->items() : std::vector<JsonView>{};
}

Seconds read_seconds_or_zero(const JsonView& object, std::string_view key) {
  const auto value = object.find(key);
  return value ? value->seconds() : 0;
}

std::optional<Watts> read_power(const JsonView& object, std::string_view key) {
  return object.find(key).transform([](const JsonView& power) { return power.number(); });
}

void write_power(Json& object, const char* key, std::optional<Watts> power) {
  if (power) {
    object[key] = *power;
  }
}

double read_drift(const JsonView& object) {
  const auto drift = object.find("drift");
  if (drift && drift->number() > 1) {
    drift->reject(fmt::format("the value ({}) must be at most 1", drift->number()));
  }
  return drift ? drift->number() : 0;
}

constexpr std::array<std::pair<const char*, Seconds Delays::*>, 6> delay_keys{{{"launch", &Delays::launch},
                                                                               {"gap", &Delays::gap},
                                                                               {"completion", &Delays::completion},
                                                                               {"submission", &Delays::submission},
                                                                               {"collection", &Delays::collection},
                                                                               {"wake", &Delays::wake}}};

void write_delays(Json& object, const char* key, const Delays& delays) {
  for (const auto& [name, member] : delay_keys) {
    if (delays.*member > 0) {
      object[key][name] = delays.*member;
    }
  }
}

Delays read_delays(const JsonView& object, std::string_view key) {
  Delays delays;
  if (const auto entry = object.find(key)) {
    entry->reject_unknown_keys({"launch", "gap", "completion", "submission", "collection", "wake"});
    for (const auto& [name, member] : delay_keys) {
      delays.*member = read_seconds_or_zero(*entry, name);
    }
  }
  return delays;
}

namespace {

constexpr std::array timing_keys{
    std::pair{"lead", &Timing::launch_latency}, std::pair{"submission", &Timing::submission},
    std::pair{"contended", &Timing::contended}, std::pair{"cold", &Timing::cold_cache_penalty}};
constexpr std::array stream_count_keys{std::pair{"streams", &WorkerClassInfo::stream_count},
                                       std::pair{"measured_streams", &WorkerClassInfo::measured_stream_count}};
constexpr std::array interference_keys{"in", "out", "within",
                                       "crowded"}; // The JSON key of each element of Timing::transfer_interference.

// Adds the timings of `list` under the key `model`, or under that of a variant for an entry with "inputs".
void read_timings(const JsonView& list, const std::string& model, WorkerClassInfo& info) {
  std::map<std::string, std::vector<Timing>> variants;
  for (const JsonView& entry : list.items()) {
    entry.reject_unknown_keys({"size", "mean", "deviation", "samples", "quantiles", "alone", "lead", "submission",
                               "contended", "cold", "beside", "reuse", "drift", "power", "inputs", "occupancy",
                               "sensitivity", "episodes"});
    const auto inputs = entry.find("inputs");
    const std::string key = inputs ? model + '.' + inputs->text() : model;
    if (inputs && get_model_family(key) != model) {
      inputs->reject(fmt::format(
          "'{}' is not a variant key: expected a model named NAME@SCOPE and a digest of 16 characters", key));
    }
    std::vector<Timing>& timings = variants[key];
    const auto samples = entry.find("samples");
    Timing& timing =
        timings.emplace_back(Timing{entry["size"].integer(), entry["mean"].seconds(),
                                    read_seconds_or_zero(entry, "deviation"), samples ? samples->integer() : 0});
    timing.drift = read_drift(entry);
    timing.power = read_power(entry, "power");
    for (const auto& [name, member] : timing_keys) {
      timing.*member = read_seconds_or_zero(entry, name);
    }
    if (const auto occupancy = entry.find("occupancy")) {
      timing.occupancy = occupancy->number();
      if (timing.occupancy > 1) {
        occupancy->reject(fmt::format("the value ({}) must be at most 1", timing.occupancy));
      }
    }
    if (const auto sensitivity = entry.find("sensitivity")) {
      timing.sensitivity = sensitivity->number();
    }
    for (const JsonView& factor : find_items(entry, "episodes")) {
      timing.episode_factors.push_back(factor.number());
      if (factor.number() == 0) {
        factor.reject("the value must be above 0");
      }
    }
    const auto alone = entry.find("alone");
    timing.uncontended_factor = alone ? alone->number() : timing.uncontended_factor;
    if (alone && (timing.uncontended_factor > 1 || timing.uncontended_factor == 0)) {
      alone->reject(fmt::format("the value ({}) must be above 0 and at most 1", alone->number()));
    }
    if (const auto beside = entry.find("beside")) {
      beside->reject_unknown_keys({"in", "out", "within", "crowded"});
      std::ranges::transform(interference_keys, timing.transfer_interference.begin(),
                             [&](const char* name) { return read_seconds_or_zero(*beside, name); });
    }
    for (const JsonView& fraction : find_items(entry, "reuse")) {
      timing.cache_savings.push_back(fraction.number());
      if (compute_min_factor(timing) <= 0) {
        fraction.reject(fmt::format("the sum of 'reuse' ({:g}) must be below 'alone' ({:g})",
                                    std::reduce(timing.cache_savings.begin(), timing.cache_savings.end()),
                                    timing.uncontended_factor));
      }
    }
    for (const JsonView& quantile : find_items(entry, "quantiles")) {
      timing.quantiles.push_back(quantile.seconds());
    }
  }
  for (auto& [key, timings] : variants) {
    std::ranges::sort(timings, {}, &Timing::size);
    if (const auto duplicate = std::ranges::adjacent_find(timings, {}, &Timing::size); duplicate != timings.end()) {
      list.reject(fmt::format("size {} is given twice", duplicate->size));
    }
    info.kernels[key] = std::move(timings);
  }
}

} // namespace

Json serialize_class(const WorkerClassInfo& info) {
  Json object{
      {"name", info.name}, {"kind", get_enum_name(info.kind)}, {"lookahead", info.lookahead}, {"speed", info.speed}};
  if (info.measured_workers != 1) {
    object["measured_workers"] = info.measured_workers;
  }
  if (info.contention != 1) {
    object["contention"] = info.contention;
  }
  if (info.cache != 0) {
    object["cache"] = info.cache;
  }
  for (const auto& [name, member] : stream_count_keys) {
    if (info.*member != 1) {
      object[name] = info.*member;
    }
  }
  if (info.episode_duration > 0) {
    object["episode"] = info.episode_duration;
  }
  if (info.power_limit) {
    object.update({{"power_limit", info.power_limit.value()}, {"burst_energy", info.burst_energy}});
  }
  write_power(object, "idle_power", info.idle_power);
  write_power(object, "busy_power", info.busy_power);
  if (info.copy_energy > 0) {
    object["copy_energy"] = info.copy_energy;
  }
  write_delays(object, "delays", info.delays);
  Json& kernels = object["kernels"] = Json::object();
  for (const auto& [model, timings] : info.kernels) {
    for (const Timing& timing : timings) {
      Json entry{
          {"size", timing.size}, {"mean", timing.mean}, {"deviation", timing.deviation}, {"samples", timing.samples}};
      if (timing.uncontended_factor != 1) {
        entry["alone"] = timing.uncontended_factor;
      }
      for (const auto& [name, member] : timing_keys) {
        if (timing.*member > 0) {
          entry[name] = timing.*member;
        }
      }
      for (std::size_t index = 0; index < interference_keys.size(); ++index) {
        if (timing.transfer_interference[index] > 0) {
          entry["beside"][interference_keys[index]] = timing.transfer_interference[index];
        }
      }
      if (timing.occupancy != 1 || timing.sensitivity != 1) {
        entry.update({{"occupancy", timing.occupancy}, {"sensitivity", timing.sensitivity}});
      }
      if (!timing.episode_factors.empty()) {
        entry["episodes"] = timing.episode_factors;
      }
      if (timing.drift > 0) {
        entry["drift"] = timing.drift;
      }
      write_power(entry, "power", timing.power);
      if (!timing.cache_savings.empty()) {
        entry["reuse"] = timing.cache_savings;
      }
      if (!timing.quantiles.empty()) {
        entry["quantiles"] = timing.quantiles;
      }
      // Variants share one list, because looking up a member of a JSON object takes linear time.
      const std::string_view family = get_model_family(model);
      if (family != model) {
        entry["inputs"] = model.substr(family.size() + 1);
      }
      kernels[std::string(family)].push_back(std::move(entry));
    }
  }
  return object;
}

WorkerClassInfo read_class(const JsonView& object) {
  object.reject_unknown_keys({"name", "kind", "lookahead", "speed", "measured_workers", "contention", "cache", "delays",
                              "kernels", "idle_power", "busy_power", "copy_energy", "streams", "measured_streams",
                              "episode", "power_limit", "burst_energy"});
  const std::string kind = to_lower_case(object["kind"].text());
  if (kind != "cpu" && kind != "cuda") {
    object["kind"].reject(format_unknown_name("kind", kind, {"cpu", "cuda"}));
  }
  WorkerClassInfo info{.name = object["name"].text(),
                       .kind = kind == "cpu" ? WorkerKind::cpu : WorkerKind::cuda,
                       .lookahead = kind == "cpu" ? 1U : 2U,
                       .delays = read_delays(object, "delays"),
                       .idle_power = read_power(object, "idle_power"),
                       .busy_power = read_power(object, "busy_power"),
                       .copy_energy = read_power(object, "copy_energy").value_or(0),
                       .power_limit = read_power(object, "power_limit"),
                       .burst_energy = read_power(object, "burst_energy").value_or(0)};
  info.episode_duration = read_seconds_or_zero(object, "episode");
  for (const auto& [name, member] : stream_count_keys) {
    if (const auto count = object.find(name)) {
      info.*member = static_cast<unsigned>(count->integer(max_stream_count));
    }
  }
  if (const auto lookahead = object.find("lookahead")) {
    info.lookahead = static_cast<unsigned>(lookahead->integer(no_index));
  }
  if (const auto workers = object.find("measured_workers")) {
    info.measured_workers = static_cast<unsigned>(workers->integer(no_index));
  }
  if (const auto contention = object.find("contention")) {
    info.contention = contention->number();
  }
  if (const auto cache = object.find("cache")) {
    info.cache = cache->bytes();
  }
  if (const auto speed = object.find("speed")) {
    info.speed = speed->number();
  }
  if (const auto kernels = object.find("kernels")) {
    for (const auto& [model, timings] : kernels->members()) {
      read_timings(timings, model, info);
    }
  }
  return info;
}

} // namespace schedlab::machine_json
