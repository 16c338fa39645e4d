#include "samples.hpp"
#include "sched/support/files.hpp"
#include "support/test.hpp"
#include "traces/analysis.hpp"
#include "traces/check.hpp"
#include "traces/export.hpp"
#include "traces/report.hpp"

using namespace schedlab;

namespace {

std::string get_read_error(const std::string& text, const std::string& name = "t.json") {
  const test::TemporaryDirectory directory;
  try {
    read_trace(directory.write(name, text));
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

} // namespace

TEST_CASE("a trace reads back exactly, plain or compressed, and restores its graph") {
  const test::TemporaryDirectory directory;
  for (std::uint64_t seed = 1; seed <= 40; ++seed) {
    INFO("seed " << seed);
    const Trace trace = test::make_random_trace(seed, test::CompletionOrder::timed);
    const std::string file = directory / (seed % 4 == 0 ? "t.json.zst" : "t.json");
    write_trace(trace, file);
    CHECK(read_text(file).starts_with(seed % 4 == 0 ? "\x28\xb5\x2f\xfd" : "{"));
    const Trace read = read_trace(file);
    CHECK(check_trace(read).is_legal());
    CHECK(test::serialise_trace(read) == test::serialise_trace(trace));
    CHECK(std::ranges::equal(read.tasks, trace.tasks, {}, &TraceTask::end, &TraceTask::end));

    Random random(seed);
    const Graph original = test::make_random_graph(random, test::make_random_machine(random));
    const Graph restored = make_graph_from_trace(read);
    const auto is_same_access = [](const Access& a, const Access& b) { return a.datum == b.datum && a.mode == b.mode; };
    REQUIRE(restored.tasks().size() == original.tasks().size());
    CHECK(std::ranges::all_of(original.tasks(), [&](Task task) {
      return std::ranges::equal(restored.accesses(task), original.accesses(task), is_same_access) &&
             std::ranges::equal(restored.successors(task), original.successors(task)) &&
             restored.name(task) == original.name(task) && restored.kernel(task) == original.kernel(task) &&
             restored.scale(task) == original.scale(task) && restored.priority(task) == original.priority(task) &&
             restored.pinned(task) == original.pinned(task) && restored.indices(task) == original.indices(task);
    }));
  }
}

TEST_CASE("names, and kernels that share a name, survive a trace") {
  Trace trace = test::read_sample_trace();
  trace.has_costs = true;
  trace.kernels[1].name = trace.kernels[0].name;
  trace.tasks[0].name = "</script>\"\\\n\tμ";
  trace.tasks[1].name = "not UTF-8: \xff";
  trace.tasks[3].name = std::string(600'000, 'n');
  const test::TemporaryDirectory directory;
  write_trace(trace, directory / "t.zst");
  const Trace read = read_trace(directory / "t.zst");
  CHECK(read.tasks[0].name == trace.tasks[0].name);
  CHECK(read.tasks[1].name == "not UTF-8: \uFFFD");
  CHECK((read.tasks[3].name == trace.tasks[3].name));
  CHECK(read.tasks[2].kernel == 1);
}

TEST_CASE("equivalent JSON encodings of a trace read identically") {
  const test::TemporaryDirectory directory;
  const std::string expected = test::serialise_trace(test::read_sample_trace());
  for (const std::string& text :
       {"\xEF\xBB\xBF" + std::string(test::foreign_trace), test::edit_foreign_trace("\n", "\r\n\r\n// A comment.\r\n"),
        test::edit_foreign_trace(R"("worker": 0)", R"("worker": 0.0, "colour": {"rgb": [[1], 2]}, "flags": [true])"),
        test::edit_foreign_trace(R"("run")", R"("notes": [{"tasks": 1}], "run")"),
        test::edit_foreign_trace(R"("cuda")", R"("CUDA")"),
        test::edit_foreign_trace(R"({"name": "ram"})", R"({"capacity": null, "name": "ram"})")}) {
    CHECK(test::serialise_trace(read_trace(directory.write("t.json", text))) == expected);
  }
}

TEST_CASE("a malformed trace is rejected with its file, position and cause") {
  CHECK_THAT(get_read_error(test::edit_foreign_trace(R"("version": 1)", R"("version": 3, "tasks": 7)")),
             ContainsSubstring("t.json: schedlab-trace version 3 is unknown"));
  CHECK_THAT(get_read_error(test::edit_foreign_trace("schedlab-trace", "schedlab-machine")),
             ContainsSubstring("not a schedlab-trace file"));
  CHECK_THAT(get_read_error(test::edit_foreign_trace(R"("end": 6)", R"("end": -6)")),
             ContainsSubstring("t.json: tasks[1].end: -6 is negative"));
  CHECK_THAT(get_read_error(test::edit_foreign_trace(R"("end": 6)", R"("end": "6")")),
             ContainsSubstring("tasks[1].end: expected a number"));
  CHECK_THAT(get_read_error(test::edit_foreign_trace(R"("end": 6)", R"("end": NaN)")), ContainsSubstring("line 9"));
  CHECK_THAT(get_read_error(test::edit_foreign_trace(R"("end": 6)", R"("end": 1e999)")), ContainsSubstring("overflow"));
  CHECK_THAT(get_read_error(test::edit_foreign_trace(R"("end": 6)", R"("end": 6, "end": 7)")),
             ContainsSubstring("tasks[1].end: is given twice"));
  CHECK_THAT(get_read_error(test::edit_foreign_trace("[1, 2]", "[1.5]")),
             ContainsSubstring("tasks[3].deps: 1.5 is not a whole number"));
  CHECK_THAT(get_read_error(test::edit_foreign_trace("[1, 2]", "[1, [2]]")),
             ContainsSubstring("tasks[3].deps: expected a list of numbers"));
  CHECK_THAT(get_read_error(test::edit_foreign_trace("[1, 2]", "[4294967296]")), ContainsSubstring("tasks[3].deps"));
  CHECK_THAT(get_read_error(test::edit_foreign_trace("[1, 2]", "[9]")),
             ContainsSubstring("tasks[3].deps: index 9 is out of range"));
  CHECK_THAT(get_read_error(test::edit_foreign_trace(R"("bytes": 100,)", "")),
             ContainsSubstring("data[0].bytes: is missing"));
  CHECK_THAT(get_read_error(test::edit_foreign_trace(R"("tasks")", R"("jobs")")),
             ContainsSubstring("\"tasks\" is missing"));
  CHECK_THAT(get_read_error(test::edit_foreign_trace("[1, 2]", std::string(500'000, '['))),
             ContainsSubstring("nested deeper than the limit of 64"));
  CHECK_THAT(get_read_error(""), ContainsSubstring("parse error at line 1, column 1"));
  CHECK_THAT(get_read_error("[]"), ContainsSubstring("expected a JSON object"));
  CHECK_THAT(get_read_error("{}", "t.zst"), ContainsSubstring("cannot decompress"));

  const test::TemporaryDirectory directory;
  write_trace(test::read_sample_trace(), directory / "t.zst");
  const std::string compressed = read_text(directory / "t.zst");
  CHECK_THAT(get_read_error(compressed.substr(0, compressed.size() - 2), "t.zst"), ContainsSubstring("truncated"));
}

TEST_CASE("a stored trace of version 1 opens and is legal") {
  const Trace trace = read_trace(test::get_version_1_path());
  CHECK(check_trace(trace).is_legal());
  CHECK(trace.tasks.size() == 10);
  CHECK(trace.machine.has_value());
  CHECK(!trace.evictions.empty());
}

// Under the sanitizers, SCHEDLAB_PROPERTY_RUNS makes this a longer search.
TEST_CASE("a mutated trace is rejected, or else accepted by every analysis and export") {
  const char* run_count_text = std::getenv("SCHEDLAB_PROPERTY_RUNS");
  const std::uint64_t run_count = run_count_text != nullptr ? std::stoull(run_count_text) : 600;
  const std::array values{"0", "1", "2", "3", "7", "null", "0.5", "1e308", "5e-324", "4294967294", "[]", "\"\"", "-1"};
  const test::TemporaryDirectory directory;
  std::string original;
  std::uint64_t accepted_count = 0;
  for (std::uint64_t seed = 0; seed < run_count; ++seed) {
    if (seed % 20 == 0) {
      original =
          seed % 100 == 0 ? std::string(test::foreign_trace) : test::serialise_trace(test::make_random_trace(seed));
    }
    Random random(seed);
    std::string text = original;
    for (std::size_t edits = 1 + random.below(4); edits > 0; --edits) {
      const std::size_t position =
          std::min(text.find_first_of("0123456789", random.below(text.size())), text.size() - 1);
      const std::size_t line = std::min(text.find('\n', position), text.size() - 1);
      if (const std::size_t choice = random.below(12); choice == 0) {
        text[random.below(text.size())] = static_cast<char>(random.below(256));
      } else if (choice == 1) {
        text.erase(line, text.find('\n', line + 1) - line);
      } else {
        text.replace(position, text.find_first_not_of("0123456789.e-", position) - position,
                     values.at(random.below(values.size())));
      }
    }
    INFO("seed " << seed);
    try {
      const Trace trace = read_unchecked_trace(directory.write("t.json", text));
      const Verdict verdict = check_trace(trace);
      CHECK(verdict.is_legal() == verdict.format_text().empty());
      if (check_references(trace).is_legal()) {
        ++accepted_count;
        CHECK(diff_traces(trace, trace).has_same_graph);
        export_trace(trace, get_export_formats()[seed % get_export_formats().size()].name, "/dev/null");
        ReportWriter("/dev/null").add_trace(trace);
        make_graph_from_trace(trace);
      }
    } catch (const InputError& error) {
      CHECK(*error.what() != '\0');
    }
  }
  CHECK(accepted_count > run_count / 10);
}
