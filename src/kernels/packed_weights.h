// Weights in a kernel's own order. An offline model may keep a copy of them, which spares its
// loading both the work and the memory.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "base/memory.h"
#include "burnish/tensor.h"

namespace burnish {

// `count` floats, as `pack` writes them over zeros. It must do nothing else, since it is not called
// if they were kept.
std::shared_ptr<const float> pack_weights(int64_t count, const std::function<void(float*)>& pack);
// The same, or null if `pack` returns false.
std::shared_ptr<const float> try_packing(int64_t count, const std::function<bool(float*)>& pack);

// While it lives, notes what those give on this thread, and answers them from `kept` in that order.
// Beyond those, pack_weights() takes its memory from `slab`, if there is one.
class PackingLog {
 public:
  PackingLog(std::span<const Tensor> kept, Slab* slab);
  PackingLog(const PackingLog&) = delete;
  PackingLog& operator=(const PackingLog&) = delete;
  ~PackingLog();

  // A refusal is an empty tensor.
  const std::vector<Tensor>& results() const { return results_; }
  int64_t reused_bytes() const { return reused_bytes_; }

 private:
  friend std::shared_ptr<const float> pack_weights(int64_t, const std::function<void(float*)>&);
  friend std::shared_ptr<const float> try_packing(int64_t, const std::function<bool(float*)>&);

  // What was kept for this call, or else the result of `pack`. Null unless it has `count` floats.
  static std::shared_ptr<const float> answer(int64_t count, const std::function<Tensor()>& pack);

  std::span<const Tensor> kept_;
  Slab* slab_;
  std::vector<Tensor> results_;
  int64_t reused_bytes_ = 0;
};

}  // namespace burnish
