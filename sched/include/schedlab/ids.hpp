#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

namespace schedlab {

using Seconds = double;
using Bytes = std::uint64_t;

// Ids are dense, so they index a std::vector directly; no id converts to another.
enum Task : std::uint32_t {};
enum Kernel : std::uint32_t {};
enum Datum : std::uint32_t {};
enum Worker : std::uint32_t {};
enum WorkerClass : std::uint32_t {};
enum Memory : std::uint32_t {};
enum Job : std::uint32_t {};

inline constexpr std::uint32_t no_index = std::numeric_limits<std::uint32_t>::max();
inline constexpr Task no_task{no_index};
inline constexpr Kernel no_kernel{no_index};
inline constexpr Datum no_datum{no_index};
inline constexpr Worker no_worker{no_index};
inline constexpr Memory no_memory{no_index};
inline constexpr Job no_job{no_index};

inline constexpr Seconds never = std::numeric_limits<Seconds>::infinity();
inline constexpr Bytes unlimited = std::numeric_limits<Bytes>::max();

// Consecutive ids, for a range-based for.
template <class Id> class IdRange {
public:
  struct Iterator {
    using value_type = Id;
    using difference_type = std::ptrdiff_t;
    std::uint32_t index = 0;
    Id operator*() const { return Id{index}; }
    Iterator& operator++() {
      ++index;
      return *this;
    }
    Iterator operator++(int) { return {index++}; }
    bool operator==(const Iterator&) const = default;
  };

  explicit IdRange(std::size_t size) : IdRange(0, size) {}
  // The ids `first` to `end` - 1.
  IdRange(std::size_t first, std::size_t end)
      : first_(static_cast<std::uint32_t>(first)), end_(static_cast<std::uint32_t>(end)) {}
  Iterator begin() const { return {first_}; }
  Iterator end() const { return {end_}; }
  std::size_t size() const { return end_ - first_; }

private:
  std::uint32_t first_;
  std::uint32_t end_;
};

enum class WorkerKind : std::uint8_t { cpu, cuda };

constexpr const char* get_enum_name(WorkerKind kind) { return kind == WorkerKind::cpu ? "cpu" : "cuda"; }

} // namespace schedlab
