// The plans of one region, shared by all callers.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "runtime/plan.h"

namespace burnish {

// All that a plan depends on: its region's input shapes, and the elements that decide shapes.
using PlanKey = std::vector<int64_t>;

// Reuses the memory of `key`.
void make_key(const Partition& partition, const Region& region, std::span<const Tensor> slots,
              PlanKey& key);

// Drops the least recently used plan when full, so a stream of new shapes cannot grow it.
class PlanCache {
 public:
  static constexpr size_t kCapacity = 128;

  // Null if absent.
  std::shared_ptr<const Plan> find(const PlanKey& key);
  void insert(const PlanKey& key, std::shared_ptr<const Plan> plan);

 private:
  struct Entry {
    std::shared_ptr<const Plan> plan;
    uint64_t last_use = 0;
  };

  std::mutex mutex_;
  std::map<PlanKey, Entry> entries_;
  uint64_t clock_ = 0;
};

}  // namespace burnish
