// Weights in a kernel's own order. An offline model may keep a copy of them, which spares its
// loading both the work and the memory.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "burnish/tensor.h"

namespace burnish {

// `count` floats, as `pack` writes them over zeros. It must do nothing else, since it is not called
// if they were kept.
std::shared_ptr<const float> pack_weights(int64_t count, const std::function<void(float*)>& pack);
// The same, or null if `pack` returns false.
std::shared_ptr<const float> try_packing(int64_t count, const std::function<bool(float*)>& pack);

// While it lives, notes what those give on this thread, and answers them from `kept` in that order.
class PackingLog {
 public:
  explicit PackingLog(std::span<const Tensor> kept);
  PackingLog(const PackingLog&) = delete;
  PackingLog& operator=(const PackingLog&) = delete;
  ~PackingLog();

  // A refusal is an empty tensor.
  const std::vector<Tensor>& results() const { return results_; }
  int64_t reused_bytes() const { return reused_bytes_; }

 private:
  friend std::shared_ptr<const float> try_packing(int64_t, const std::function<bool(float*)>&);

  std::span<const Tensor> kept_;
  std::vector<Tensor> results_;
  int64_t reused_bytes_ = 0;
};

}  // namespace burnish
