#include "kernels/strided_copy.h"

#include <array>
#include <cstring>

namespace burnish {
namespace {

// The tensors' places in the nest.
constexpr int kFrom = 0;
constexpr int kTo = 1;

// Calls visitor(T{}) with an unsigned integer of `size` bytes.
template <class Visitor>
void visit_size(int64_t size, const Visitor& visitor) {
  if (size == 4) return visitor(uint32_t{});
  if (size == 8) return visitor(uint64_t{});
  if (size == 2) return visitor(uint16_t{});
  visitor(uint8_t{});
}

void copy_row(const std::byte* from, std::byte* to, int64_t count, const Nest::Offsets& steps,
              int64_t size) {
  if (steps[kTo] == 1 && steps[kFrom] == 1) {
    std::memcpy(to, from, count * size);
  } else if (steps[kTo] == 1 && steps[kFrom] == 0) {
    fill_elements(from, size, to, count);
  } else {
    const int64_t from_step = steps[kFrom] * size;
    const int64_t to_step = steps[kTo] * size;
    visit_size(size, [=](auto element) {
      for (int64_t i = 0; i < count; ++i) {
        std::memcpy(to + i * to_step, from + i * from_step, sizeof(element));
      }
    });
  }
}

}  // namespace

void fill_elements(const std::byte* element, int64_t size, std::byte* to, int64_t count) {
  visit_size(size, [=]<class T>(T value) {
    std::memcpy(&value, element, sizeof(T));
    // Runs of a fixed length compile to vector stores.
    std::array<T, 32 / sizeof(T)> run;
    run.fill(value);
    int64_t at = 0;
    for (; at + run.size() <= count; at += run.size()) {
      std::memcpy(to + at * sizeof(T), run.data(), sizeof(run));
    }
    for (; at < count; ++at) std::memcpy(to + at * sizeof(T), &value, sizeof(T));
  });
}

StridedCopy::StridedCopy(const Shape& shape, const View& from, const View& to, DType dtype, Isa isa)
    : nest_(shape, {from.strides, to.strides}),
      from_start_(from.start),
      to_start_(to.start),
      element_size_(static_cast<int64_t>(size_of(dtype))) {
  const Nest::Offsets steps = nest_.columns().strides;
  if (element_size_ == 4 && steps[kTo] == 1 && steps[kFrom] > 1 &&
      nest_.block_for_transposing(kFrom)) {
    transpose_ = transpose_fn(isa);
  }
}

int64_t StridedCopy::work() const {
  const Nest::Offsets& steps = nest_.columns().strides;
  if (transpose_) return 2 * nest_.size();
  if (steps[kTo] != 1 || (steps[kFrom] != 0 && steps[kFrom] != 1)) return 4 * nest_.size();
  return ceil_div(nest_.size() * element_size_, sizeof(float));
}

void StridedCopy::run(const std::byte* from, std::byte* to, int64_t parts, int64_t index) const {
  nest_.for_each_block(parts, index, [&](const Nest::Block& block) {
    copy_block(from + (from_start_ + block.start[kFrom]) * element_size_,
               to + (to_start_ + block.start[kTo]) * element_size_, block);
  });
}

void StridedCopy::copy_block(const std::byte* from, std::byte* to, const Nest::Block& block) const {
  const Nest::Offsets& down = nest_.rows().strides;
  const Nest::Offsets& across = nest_.columns().strides;
  if (!transpose_) {
    for (int64_t row = 0; row < block.rows; ++row) {
      copy_row(from + row * down[kFrom] * element_size_, to + row * down[kTo] * element_size_,
               block.columns, across, element_size_);
    }
    return;
  }
  const auto* source = reinterpret_cast<const uint32_t*>(from);
  auto* target = reinterpret_cast<uint32_t*>(to);
  if (across[kFrom] == 1) {
    transpose_({source, target, block.rows, block.columns, down[kFrom], across[kTo]});
  } else {
    transpose_({source, target, block.columns, block.rows, across[kFrom], down[kTo]});
  }
}

}  // namespace burnish
