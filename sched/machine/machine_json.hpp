#pragma once

#include "sched/support/json.hpp"

#include <schedlab/machine.hpp>

namespace schedlab::machine_json {

std::vector<JsonView> find_items(const JsonView& object, std::string_view key);
Seconds read_seconds_or_zero(const JsonView& object, std::string_view key);
double read_drift(const JsonView& object);

std::optional<Watts> read_power(const JsonView& object, std::string_view key);
void write_power(Json& object, const char* key, std::optional<Watts> power);

Delays read_delays(const JsonView& object, std::string_view key);
void write_delays(Json& object, const char* key, const Delays& delays);

WorkerClassInfo read_class(const JsonView& object);
Json serialize_class(const WorkerClassInfo& info);

} // namespace schedlab::machine_json
