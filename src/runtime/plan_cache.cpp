#include "runtime/plan_cache.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace burnish {

void make_key(const Partition& partition, const Region& region, std::span<const Tensor> slots,
              PlanKey& key) {
  key.clear();
  for (const Region::Input& input : region.inputs) {
    const Tensor& tensor = slots[partition.slots[input.value]];
    key.push_back(tensor.rank());
    key.insert(key.end(), tensor.shape().begin(), tensor.shape().end());
    if (!input.decides_shapes || tensor.size() == 0) continue;
    const size_t start = key.size();
    key.resize(start + ceil_div(tensor.byte_size(), sizeof(int64_t)));
    std::memcpy(&key[start], tensor.data(), tensor.byte_size());
  }
}

std::shared_ptr<const Plan> PlanCache::find(const PlanKey& key) {
  const std::lock_guard lock(mutex_);
  const auto entry = entries_.find(key);
  if (entry == entries_.end()) return nullptr;
  entry->second.last_use = ++clock_;
  return entry->second.plan;
}

void PlanCache::insert(const PlanKey& key, std::shared_ptr<const Plan> plan) {
  const std::lock_guard lock(mutex_);
  entries_[key] = {std::move(plan), ++clock_};
  if (entries_.size() <= kCapacity) return;
  const auto last_use = [](const auto& entry) { return entry.second.last_use; };
  entries_.erase(std::ranges::min_element(entries_, {}, last_use));
}

}  // namespace burnish
