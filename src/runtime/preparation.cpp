#include "runtime/preparation.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <vector>

#include "base/file.h"
#include "base/memory.h"
#include "base/thread_pool.h"

namespace burnish {
namespace {

size_t constant_bytes(const Site& site) {
  size_t bytes = 0;
  for (size_t i = 0; i < site.node.inputs.size(); ++i) {
    if (const Tensor* weights = site.constant(i)) bytes += weights->byte_size();
  }
  return bytes;
}

// Once packed, a file's weights need not take memory a second time.
void release_weights(const Site& site) {
  constexpr size_t kWorthACall = 1 << 18;
  for (size_t i = 0; i < site.node.inputs.size(); ++i) {
    const Tensor* weights = site.constant(i);
    if (!weights || weights->byte_size() < kWorthACall) continue;
    MappedFile::release_pages(weights->data(), weights->byte_size());
  }
}

// As parallel_for over `nodes`, for a body that may throw. The rest are then left out.
void share_out(std::span<const size_t> nodes, int threads,
               const std::function<void(size_t)>& body) {
  std::atomic<bool> has_failed = false;
  std::exception_ptr failure;
  parallel_for(std::ssize(nodes), threads, [&](int64_t index, int) {
    try {
      if (!has_failed) body(nodes[index]);
    } catch (...) {
      if (!has_failed.exchange(true)) failure = std::current_exception();
    }
  });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

void prepare_kernels(std::span<Binding> bindings, std::span<const Site> sites,
                     const KeptWeights* kept, bool spares_memory,
                     const std::function<void()>& tick) {
  // Threads that fill one page together all wait while it is cleared. So they take a node each,
  // unless it has pages enough for its kernel to share out.
  constexpr size_t kWorthSharing = 8 * kHugePage;
  std::vector<size_t> light;
  std::vector<size_t> heavy;
  size_t total = 0;
  for (size_t node = 0; node < sites.size(); ++node) {
    const size_t bytes = constant_bytes(sites[node]);
    (bytes < kWorthSharing ? light : heavy).push_back(node);
    total += bytes;
  }
  // A slab's last page is partly wasted, which would be most of a small model's memory.
  const bool is_large = !spares_memory && total >= 2 * kHugePage;

  Slab slab;
  const auto prepare = [&](size_t node) {
    // Packing may do arithmetic, whose results must not depend on which thread did it.
    const FlushDenormals mode;
    Binding& binding = bindings[node];
    prepare_kernel(binding, sites[node], kept ? kept->by_node[node] : std::span<const Tensor>(),
                   is_large ? &slab : nullptr);
    if (binding.tactic && binding.tactic->packings) release_weights(sites[node]);
  };
  // Ticks come between batches, when no worker holds a lock: the user's callback may fork.
  const auto prepare_all = [&](std::span<const size_t> nodes, int threads) {
    const size_t batch = !tick ? nodes.size() : threads > 1 ? 8 * threads : 1;
    for (size_t first = 0; first < nodes.size(); first += batch) {
      if (tick) tick();
      share_out(nodes.subspan(first, std::min(batch, nodes.size() - first)), threads, prepare);
    }
  };
  // Each thread that allocates reserves 64 MB of addresses, which `ulimit -v` counts.
  constexpr int kMostPackers = 8;
  prepare_all(light, is_large ? std::min(usable_cores(), kMostPackers) : 1);
  prepare_all(heavy, 1);
}

}  // namespace burnish
