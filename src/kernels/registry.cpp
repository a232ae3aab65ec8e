#include <vector>

#include "kernels/tactics.h"

namespace burnish {

std::span<const Tactic* const> all_tactics() {
  static const std::vector<const Tactic*> kTactics = {};
  return kTactics;
}

}  // namespace burnish
