#include "optimize/build.h"

#include <utility>

#include "ir/weights.h"

namespace burnish {

Build::Build(Recipe recipe, int threads, Progress& progress, int64_t heavy_bytes)
    : recipe_(std::move(recipe)),
      threads_(threads),
      progress_(progress),
      is_heavy_(weight_bytes(recipe_.graph) >= heavy_bytes) {
  program();
}

void Build::rest() {
  if (!is_heavy_) return;
  session_.reset();
  program_.reset();
}

const std::shared_ptr<const Program>& Build::program() {
  if (!program_) {
    program_ = std::make_shared<const Program>(recipe_.graph, recipe_.schedule, threads_,
                                               active_isa(), [&] { progress_.advance(); });
  }
  return program_;
}

Session& Build::session() {
  if (!session_) session_.emplace(program());
  return *session_;
}

}  // namespace burnish
