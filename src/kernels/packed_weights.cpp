#include "kernels/packed_weights.h"

#include "base/error.h"

namespace burnish {
namespace {

thread_local PackingLog* open_log = nullptr;

}  // namespace

PackingLog::PackingLog(std::span<const Tensor> kept, Slab* slab) : kept_(kept), slab_(slab) {
  open_log = this;
}

PackingLog::~PackingLog() { open_log = nullptr; }

std::shared_ptr<const float> PackingLog::answer(int64_t count,
                                                const std::function<Tensor()>& pack) {
  const bool is_kept = open_log && open_log->results_.size() < open_log->kept_.size();
  const Tensor packed = is_kept ? open_log->kept_[open_log->results_.size()] : pack();
  if (is_kept) open_log->reused_bytes_ += static_cast<int64_t>(packed.byte_size());
  if (open_log) open_log->results_.push_back(packed);
  if (packed.size() != count) return nullptr;
  return {packed.owner(), static_cast<const float*>(packed.data())};
}

// Never in the slab, which could not take a refused block back.
std::shared_ptr<const float> try_packing(int64_t count, const std::function<bool(float*)>& pack) {
  return PackingLog::answer(count, [&] {
    Tensor packed(DType::kFloat32, {count});
    return pack(packed.values<float>().data()) ? packed : Tensor(DType::kFloat32, {0});
  });
}

std::shared_ptr<const float> pack_weights(int64_t count, const std::function<void(float*)>& pack) {
  std::shared_ptr<const float> packed = PackingLog::answer(count, [&] {
    const size_t bytes = element_count(Shape{count}) * sizeof(float);
    Slab* slab = open_log ? open_log->slab_ : nullptr;
    const std::shared_ptr<std::byte> block = slab ? slab->allocate(bytes) : allocate(bytes);
    pack(reinterpret_cast<float*>(block.get()));
    return Tensor(DType::kFloat32, {count}, block.get(), block);
  });
  if (!packed) fail("its packed weights are damaged; copy it again, or optimize the model again");
  return packed;
}

}  // namespace burnish
