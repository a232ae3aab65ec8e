#include "kernels/packed_weights.h"

#include "base/error.h"

namespace burnish {
namespace {

thread_local PackingLog* open_log = nullptr;

}  // namespace

PackingLog::PackingLog(std::span<const Tensor> kept) : kept_(kept) { open_log = this; }
PackingLog::~PackingLog() { open_log = nullptr; }

std::shared_ptr<const float> try_packing(int64_t count, const std::function<bool(float*)>& pack) {
  Tensor packed;
  if (open_log && open_log->results_.size() < open_log->kept_.size()) {
    packed = open_log->kept_[open_log->results_.size()];
    open_log->reused_bytes_ += static_cast<int64_t>(packed.byte_size());
  } else {
    packed = Tensor(DType::kFloat32, {count});
    if (!pack(packed.values<float>().data())) packed = Tensor(DType::kFloat32, {0});
  }
  if (open_log) open_log->results_.push_back(packed);
  if (packed.size() != count) return nullptr;
  return {packed.owner(), static_cast<const float*>(packed.data())};
}

std::shared_ptr<const float> pack_weights(int64_t count, const std::function<void(float*)>& pack) {
  std::shared_ptr<const float> packed = try_packing(count, [&](float* to) {
    pack(to);
    return true;
  });
  if (!packed) fail("its packed weights are damaged; copy it again, or optimize the model again");
  return packed;
}

}  // namespace burnish
