#pragma once

#include "real/program/spin_lock.hpp"

#include <bit>
#include <vector>

namespace schedlab::execution {

// A single-producer, single-consumer queue whose items are written and read in place. The start of an item shares a
// cache line with its sequence number, so passing it costs one cache miss. Overflow is not checked: the engine bounds
// the commands in flight, and the capacity covers that bound.
template <class T> class RingBuffer {
public:
  explicit RingBuffer(std::size_t capacity) : producer_{nullptr, std::bit_ceil(capacity) - 1} {
    cells_ = std::vector<Cell>(producer_.mask + 1);
    producer_.cells = cells_.data();
    consumer_ = producer_;
  }

  // The producer reserves items, fills them, and publishes them in the same order.
  T& reserve_item() { return producer_.cells[reserved_count_++ & producer_.mask].item; }
  T& peek_unreserved_item() { return producer_.cells[reserved_count_ & producer_.mask].item; }
  void publish_item() {
    Cell& cell = producer_.get_cell();
    cell.sequence_number.store(++producer_.count, std::memory_order_release);
  }
  void push(const T& item) {
    reserve_item() = item;
    publish_item();
  }
  std::size_t get_push_count() const { return producer_.count; }

  bool has_item() const {
    return consumer_.get_cell().sequence_number.load(std::memory_order_acquire) == consumer_.count + 1;
  }
  void prefetch_item() const { __builtin_prefetch(&consumer_.get_cell()); }
  // The item is valid until the producer can know that it has been consumed.
  const T& pop() { return consumer_.cells[consumer_.count++ & consumer_.mask].item; }
  std::size_t get_pop_count() const { return consumer_.count; }

private:
  struct alignas(cache_line_size) Cell {
    std::atomic<std::size_t> sequence_number = 0;
    T item{};
  };
  struct Cursor {
    Cell* cells = nullptr;
    std::size_t mask = 0;
    std::size_t count = 0;
    Cell& get_cell() const { return cells[count & mask]; }
  };

  alignas(cache_line_size) Cursor producer_;
  std::size_t reserved_count_ = 0;
  std::vector<Cell> cells_;
  alignas(cache_line_size) Cursor consumer_;
};

} // namespace schedlab::execution
