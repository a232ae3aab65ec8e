// A recipe made ready to run. It holds all the packed weights, so few should be alive at once.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "optimize/progress.h"
#include "optimize/source.h"
#include "runtime/session.h"

namespace burnish {

// From this many bytes of weights, a job holds one build at a time, and packs again for each turn.
constexpr int64_t kHeavyBytes = 2'000'000'000;

class Build {
 public:
  // Packing takes long enough that the user must be able to stop it.
  Build(Recipe recipe, int threads, Progress& progress, int64_t heavy_bytes = kHeavyBytes);

  const Recipe& recipe() const { return recipe_; }
  int threads() const { return threads_; }
  bool is_heavy() const { return is_heavy_; }
  bool is_resting() const { return !program_; }

  // Makes room for another build, if this one is heavy. Its next use packs the weights again.
  void rest();
  const std::shared_ptr<const Program>& program();
  Session& session();

 private:
  Recipe recipe_;
  int threads_;
  Progress& progress_;
  bool is_heavy_;
  std::shared_ptr<const Program> program_;
  std::optional<Session> session_;
};

}  // namespace burnish
