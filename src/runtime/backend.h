// Running a whole graph somewhere other than on the kernels. A schedule asks for that by naming a
// GPU as its machine, and its decisions are then the back end's to read.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"
#include "lower/schedule.h"

namespace burnish {

// No CPU's machine_key() starts so.
constexpr std::string_view kGpuPrefix = "gpu-";
inline bool is_gpu_machine(std::string_view machine) { return machine.starts_with(kGpuPrefix); }

// Safe to share between threads.
class Backend {
 public:
  virtual ~Backend() = default;

  // In the graph's order, and in host memory. The inputs suit the graph's signature.
  virtual std::vector<Tensor> run(std::span<const Tensor> inputs) const = 0;
  // What the user should be told once.
  virtual std::vector<std::string> warnings() const = 0;
};

// The graph outlives the result.
using BackendOpener = std::unique_ptr<Backend> (*)(const Graph&, const Schedule&, int threads);

// The runtime library has no back end. A larger one offers its own while it is being loaded.
void offer_gpu_backend(BackendOpener opener);

// Null if the schedule is for a CPU. Throws if it is for a GPU and none can be used.
std::unique_ptr<Backend> open_backend(const Graph& graph, const Schedule& schedule, int threads);

}  // namespace burnish
