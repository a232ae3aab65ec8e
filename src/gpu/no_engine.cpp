// Takes the place of ort/ in a build that had no header for it.
#include "base/error.h"
#include "gpu/engine.h"

namespace burnish::gpu {
namespace {

[[noreturn]] void not_built() {
  unsupported(
      "this Burnish was built without ONNX Runtime's C header; install micromamba, which fetches "
      "it, and build or install Burnish again");
}

}  // namespace

std::string runtime_version(const Card& /*card*/) { not_built(); }
void check_provider(const Card& /*card*/, Provider /*provider*/) { not_built(); }
std::unique_ptr<Engine> open_engine(const EngineSpec& /*spec*/) { not_built(); }

}  // namespace burnish::gpu
