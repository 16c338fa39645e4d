#include "support/test.hpp"

#ifndef SCHEDLAB_HAS_CUDA

TEST_CASE("gpu: the library's CUDA paths") { schedlab::test::skip_test("built without CUDA"); }

#else

#include "device_kernels.hpp"
#include "traces/check.hpp"

#include <schedlab/runtime.hpp>

#include <complex>
#include <numbers>
#include <numeric>
#include <thread>

using namespace schedlab;

TEST_CASE("gpu: a scaled vector is correct after acquire or unregister, 1,000 times") {
  if (!test::has_gpu()) {
    return;
  }
  const test::TemporaryDirectory directory;
  {
    Runtime runtime({.machine = "local:cpus=0", .trace = directory / "trace.json"});
    const auto scale = runtime.kernel({.name = "scale", .cuda = test::scale_on_gpu});
    std::vector<float> persistent_values(1000, 1);
    const auto acquired = runtime.vector("kept", persistent_values.data(), persistent_values.size());
    int correct_count = 0;
    for (int iteration = 1; iteration <= 1000; ++iteration) {
      const auto factor = static_cast<float>(iteration);
      std::vector<float> transient_values(1 + iteration * 37 % 5000, 2);
      const auto unregistered = runtime.vector("fresh", transient_values.data(), transient_values.size());
      runtime.submit(scale, {read_write(unregistered)}, {.argument = factor});
      runtime.submit(scale, {read_write(acquired)}, {.argument = factor});
      runtime.unregister(unregistered);
      const auto view = runtime.acquire(acquired);
      correct_count += std::ranges::count(transient_values, 2 * factor) == std::ssize(transient_values) &&
                               std::ranges::count(persistent_values, factor) == 1000
                           ? 1
                           : 0;
      std::fill_n(view.data(), view.size(), 1.0F);
    }
    CHECK(correct_count == 1000);
  }
  CHECK(check_trace(read_trace(directory / "trace.json")).format_text().empty());
}

TEST_CASE("gpu: data stay on the device between waits, and tiles keep their stride") {
  if (!test::has_gpu()) {
    return;
  }
  std::vector<float> matrix(110 * 70);
  std::iota(matrix.begin(), matrix.end(), 0.0F);
  Runtime runtime({.machine = "local:cpus=0,split=2", .policy = GENERATE("eager", "dmda")});
  const auto scale = runtime.kernel({.name = "scale", .cuda = test::scale_on_gpu});
  const auto tiles = runtime.tiles("A", matrix.data(), {100, 70, 110}, 32);
  const auto gpus = runtime.workers(WorkerKind::cuda);
  for (const Worker gpu : {gpus[0], gpus[0], gpus[1]}) {
    for (const auto& row : tiles) {
      for (const auto tile : row) {
        runtime.submit(scale, {read_write(tile)}, {.argument = 2.0F, .worker = gpu});
      }
    }
    CHECK(runtime.statistics().bytes_transferred == (gpu == gpus[0] ? 1 : 2) * sizeof(float) * 100 * 70);
  }
  for (const auto& row : tiles) {
    for (const auto tile : row) {
      runtime.unregister(tile);
    }
  }
  for (std::size_t index = 0; index < matrix.size(); ++index) {
    REQUIRE(matrix[index] == static_cast<float>(index * (index % 110 < 100 ? 8 : 1)));
  }
}

TEST_CASE("gpu: a kernel on the default stream is waited for, or on a logical GPU refused") {
  if (!test::has_gpu()) {
    return;
  }
  std::vector<float> values(256, 1);
  const bool split = GENERATE(false, true);
  Runtime runtime({.machine = split ? "local:cpus=0,split=2" : "local:cpus=0"});
  const auto scale = runtime.kernel({.name = "scale", .cuda = test::scale_on_default_stream});
  const auto x = runtime.vector("x", values.data(), values.size());
  for (const float expected : {2.0F, 4.0F, 8.0F}) {
    runtime.submit(scale, {read_write(x)}, {.argument = 2.0F});
    if (split) {
      CHECK_THROWS_WITH(runtime.acquire_read(x), ContainsSubstring("not on task.stream()"));
    } else {
      CHECK(runtime.acquire_read(x)[255] == expected);
    }
  }
}

TEST_CASE("gpu: a launch that fails names the task, kernel, device and error") {
  if (!test::has_gpu()) {
    return;
  }
  const auto [code, cause] =
      GENERATE(std::pair(&test::launch_too_large_a_grid, "cudaErrorInvalid"),
               std::pair(&test::launch_for_other_architecture, "cudaErrorNoKernelImageForDevice"),
               std::pair(&test::report_status, "status 7"));
  Runtime runtime({.machine = "local:cpus=0"});
  const auto x = runtime.allocate<float>("x", {4});
  runtime.submit(runtime.kernel({.name = "bad", .cuda = code}), {read_write(x)}, {.indices = {3, -1, -1}});
  CHECK_THROWS_WITH(runtime.acquire(x),
                    ContainsSubstring("task bad(3) (kernel bad) failed on gpu0") && ContainsSubstring(cause));
  CHECK_THROWS_WITH(runtime.unregister(x), ContainsSubstring("bad(3)"));
}

namespace {

// A fault ends the process's use of the GPU, so each test that calls this needs a process of its own.
std::string run_with_faulting_task(const std::string& machine, const std::string& trace) {
  Runtime runtime({.machine = machine, .trace = trace});
  const auto step = runtime.kernel({.name = "step", .cuda = test::fault_if_requested});
  for (int index = 0; index < 20; ++index) {
    runtime.submit(step, {}, {.argument = index == 9, .indices = {index, -1, -1}});
  }
  try {
    runtime.wait();
  } catch (const RunError& error) {
    return error.what();
  }
  return "no failure";
}

} // namespace

TEST_CASE("gpu fault: a later fault is attributed to the tasks in flight, and the trace is kept") {
  if (!test::has_gpu()) {
    return;
  }
  const test::TemporaryDirectory directory;
  CHECK_THAT(run_with_faulting_task("local:cpus=0,streams=1", directory / "trace.json"),
             ContainsSubstring("cudaErrorIllegalAddress") && ContainsSubstring("in flight") &&
                 ContainsSubstring("step(9)") && !ContainsSubstring("step(2)"));
  const Trace trace = read_trace(directory / "trace.json");
  CHECK(trace.tasks[2].has_run());
  CHECK_FALSE(trace.tasks[9].has_run());
}

TEST_CASE("gpu fault: the tasks in flight are those of all streams") {
  if (test::has_gpu()) {
    CHECK_THAT(run_with_faulting_task("local:cpus=0", ""),
               ContainsSubstring("in flight") && ContainsSubstring("step(9)"));
  }
}

TEST_CASE("gpu fault: the synchronous mode identifies the faulting task") {
  if (!test::has_gpu()) {
    return;
  }
  CHECK_THAT(run_with_faulting_task("local:cpus=0,split=2,sync=true", ""),
             ContainsSubstring("task step(9) (kernel step) failed on gpu") &&
                 ContainsSubstring("cudaErrorIllegalAddress"));
}

TEST_CASE("gpu: 16 threads submit at once, and FFT tasks consume their output") {
  if (!test::has_gpu()) {
    return;
  }
  using Sample = std::complex<float>;
  constexpr std::size_t length = 512;
  constexpr std::size_t signals_per_thread = 8;
  Runtime runtime({.machine = "local:cpus=1"});
  const auto tone =
      runtime.kernel({.name = "tone", .cpu = [](const CpuTask& task) {
                        for (std::size_t time = 0; time < length; ++time) {
                          const auto turns = static_cast<double>(time * task.argument<std::size_t>()) / length;
                          task.operand<Sample>(0)[time] = Sample(std::polar(1.0, 2 * std::numbers::pi * turns));
                        }
                      }});
  const auto fft = runtime.kernel({.name = "fft", .cuda = test::transform_on_gpu});
  std::vector<Data<Sample>> signals(16 * signals_per_thread);
  {
    std::vector<std::jthread> threads;
    threads.reserve(16);
    for (std::size_t thread = 0; thread < 16; ++thread) {
      threads.emplace_back([&, thread] {
        for (std::size_t frequency = thread * signals_per_thread; frequency < (thread + 1) * signals_per_thread;
             ++frequency) {
          signals[frequency] = runtime.temporary<Sample>("signal", {length});
          runtime.submit(tone, {write(signals[frequency])}, {.argument = frequency});
          runtime.submit(fft, {read_write(signals[frequency])});
        }
      });
    }
  }
  for (std::size_t frequency = 0; frequency < signals.size(); ++frequency) {
    const auto spectrum = runtime.acquire_read(signals[frequency]);
    REQUIRE(std::abs(spectrum[frequency] - Sample(length)) < 0.01);
    REQUIRE(std::abs(spectrum[frequency + 1]) < 0.01);
  }
}

#endif
