// What the memory-bound tactics share. They pack nothing, so each is one planning function, and the
// only thing to tune is how soon their work is worth spreading over threads.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "base/math.h"
#include "base/thread_pool.h"
#include "kernels/tactic.h"

namespace burnish {

// Equal tasks for a number of threads.
struct Team {
  int threads = 1;
  int64_t tasks = 1;

  // Calls body(range) for contiguous runs that together make up [0, units).
  template <class Body>
  void for_runs(int64_t units, const Body& body) const {
    const int64_t runs = std::min(tasks, units);
    parallel_for(runs, threads, [&](int64_t run, int) { body(share(units, runs, run)); });
  }
};

struct KernelJob {
  const Site& site;
  const Workload& workload;
  // The least work that pays for another thread.
  int64_t grain;

  const std::string& op() const { return site.node.op; }
  const Attributes& attributes() const { return site.attributes(); }
  const Operand& input(size_t index) const { return workload.inputs[index]; }
  const Operand& output(size_t index = 0) const { return workload.outputs[index]; }
  // Null where the input is left out, or its elements are not known yet.
  const Tensor* known(size_t index) const {
    if (const Tensor* constant = site.constant(index)) return constant;
    return site.node.has_input(index) ? input(index).known : nullptr;
  }

  // `work` is measured in floats copied, or what takes as long.
  Team team(int64_t work) const;
};

using Planner = Step (*)(const KernelJob&);

std::unique_ptr<Kernel> make_plain_kernel(const Site& site, Planner planner);

template <bool (*kFits)(const Site&), Planner kPlanner>
constexpr Tactic plain_tactic(std::string_view name) {
  return {
      .name = name,
      .fit = [](const Site& site) { return kFits(site) ? Fit::kGood : Fit::kNo; },
      .prepare = [](const Site& site, const Params&) { return make_plain_kernel(site, kPlanner); }};
}

// Whether the site is one of `ops`, with a float32 first input and a single output.
bool is_float_op(const Site& site, std::initializer_list<std::string_view> ops);

template <class Key, class Value, size_t kSize>
std::optional<Value> look_up(const std::pair<Key, Value> (&table)[kSize],
                             const std::type_identity_t<Key>& key) {
  const auto* found = std::ranges::find(table, key, &std::pair<Key, Value>::first);
  return found == std::end(table) ? std::nullopt : std::optional(found->second);
}

}  // namespace burnish
