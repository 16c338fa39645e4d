#pragma once

#include "real/program/program.hpp"
#include "real/topology/cards.hpp"

#include <schedlab/machine.hpp>

#include <map>

namespace schedlab {

inline constexpr unsigned default_gpu_lookahead = 3;
inline constexpr unsigned default_stream_count = 8;

// Selects the cores and cards of this machine that a run uses.
struct Selection {
  std::optional<std::size_t> cpus{}; // By default, every core that drives no GPU.
  std::optional<std::size_t> gpus{}; // Cards; by default, every usable one.
  std::size_t split = 1;
  std::optional<unsigned> streams{}; // Per GPU; by default, default_stream_count on a whole card, and otherwise 1.
  std::optional<Bytes> gpu_memory{}; // Per GPU; by default, its share of 90% of the card's free memory.
  std::optional<unsigned> lookahead{};
  bool synchronous = false;
  bool has_one_stream_by_default = false; // Also on a whole card.
};

// Returns an uncalibrated Machine with the selected workers, GPUs first. Throws an InputError if this machine lacks
// them.
Machine describe_hardware(const Selection& selection);

// Returns `machine` with the default lookahead and memory on each GPU, the memory limited to `max_gpu_memory`.
// Measurements are made in this configuration, because they are reused under every other.
Machine configure_for_measurement(Machine machine, Bytes max_gpu_memory);
// Gives `machine` the lookaheads and memory capacities of `source`, which has the same workers.
Machine copy_configuration(Machine machine, const Machine& source);

// Owns the cores and open GPUs of this machine on which the workers of a Machine run.
class Hardware {
public:
  struct WorkerResources {
    std::size_t core = 0; // The core of the worker's thread, as an index into Cores.
    int card = -1;
    Worker thread_owner = no_worker; // The worker whose thread runs this one: a GPU's first stream, or else itself.
    std::unique_ptr<Gpu> gpu;
    detail::Locals locals; // Used only by a CPU worker.
  };

  // Throws an InputError if this machine does not match.
  explicit Hardware(const Machine& machine);

  WorkerResources& operator[](Worker worker) { return resources_[worker]; }
  std::size_t get_thread_count() const;
  bool has_gpus() const { return pinning_card_ >= 0; }
  // Whether GPU tasks run one at a time and synchronously, so that a fault can be attributed to its task.
  bool is_synchronous() const { return is_synchronous_; }

  // Pins the host memory of the data of `program`. Ranges that are already pinned stay pinned.
  void pin_program(const Program& program);
  std::shared_ptr<void> pin_slab(const Slab& slab) const;
  // Unpins and releases the slabs that no program references.
  void release_unused_slabs();
  void pin_storages(std::vector<const Storage*> storages);
  // Whether pinning `storage` would replace a pinned range, which no transfer may then be using.
  bool requires_repinning(const Storage& storage) const;
  // Unpins the memory of a datum that was passed to pin_storages() once, unless other data share its range.
  void unpin_storage(const Storage& storage);

private:
  struct PinnedRange {
    std::byte* end;
    std::shared_ptr<Slab> slab; // Kept mapped for as long as it is pinned.
    std::shared_ptr<void> handle;
    std::size_t datum_count = 0;
  };

  void open_gpus(const Machine& machine);
  void pin_range(std::byte* start, std::byte* end, std::size_t datum_count);

  std::vector<WorkerResources> resources_;
  std::map<std::byte*, PinnedRange> pinned_ranges_;
  int pinning_card_ = -1; // The card in whose context host memory is pinned.
  bool is_synchronous_;
};

} // namespace schedlab
