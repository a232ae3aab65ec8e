#include "runtime/backend.h"

#include "base/error.h"

namespace burnish {
namespace {

constinit BackendOpener gpu_opener = nullptr;

}  // namespace

void offer_gpu_backend(BackendOpener opener) { gpu_opener = opener; }

std::unique_ptr<Backend> open_backend(const Graph& graph, const Schedule& schedule, int threads) {
  if (!is_gpu_machine(schedule.machine)) return nullptr;
  if (!gpu_opener) {
    unsupported(
        "the model is for a GPU ({}), and libburnish_runtime runs models only on the CPU; link "
        "libburnish instead",
        schedule.machine);
  }
  return gpu_opener(graph, schedule, threads);
}

}  // namespace burnish
