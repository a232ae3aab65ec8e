#include "kernels/plain_kernel.h"

namespace burnish {
namespace {

// About a microsecond, which is what it costs to start and join the threads.
constexpr int kDefaultGrain = 8192;
// Large jobs get several tasks a thread, so that a thread that starts late holds nobody up.
constexpr int64_t kGrainsPerTask = 4;
constexpr int64_t kMostTasksPerThread = 4;

class PlainKernel : public Kernel {
 public:
  PlainKernel(const Site& site, Planner planner) : site_(site), planner_(planner) {}

  std::vector<Knob> knobs(const Workload& /*workload*/) const override {
    return {{"grain", {1, kDefaultGrain, 8 * kDefaultGrain}, kDefaultGrain}};
  }

  Step plan(const Workload& workload, const Params& params) const override {
    return planner_({site_, workload, params.at("grain")});
  }

 private:
  Site site_;
  Planner planner_;
};

}  // namespace

Team KernelJob::team(int64_t work) const {
  const int64_t grains = work / grain;
  const int threads = static_cast<int>(std::clamp<int64_t>(grains, 1, workload.threads));
  if (threads == 1) return {};
  const int64_t each = grains / threads / kGrainsPerTask;
  return {threads, threads * std::clamp<int64_t>(each, 1, kMostTasksPerThread)};
}

std::unique_ptr<Kernel> make_plain_kernel(const Site& site, Planner planner) {
  return std::make_unique<PlainKernel>(site, planner);
}

bool is_float_op(const Site& site, std::initializer_list<std::string_view> ops) {
  return std::ranges::find(ops, site.node.op) != ops.end() && site.node.outputs.size() == 1 &&
         site.input(0).dtype == DType::kFloat32;
}

}  // namespace burnish
