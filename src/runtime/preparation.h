// Making all of a program's kernels, which is most of the time that a model takes to open.
#pragma once

#include <functional>
#include <span>

#include "lower/binding.h"
#include "runtime/kept_weights.h"

namespace burnish {

// Gives each binding its kernel, with the weights from `kept` unless that is null. `tick` is called
// now and then, on this thread, and may throw. With `spares_memory`, one node is packed at a time.
void prepare_kernels(std::span<Binding> bindings, std::span<const Site> sites,
                     const KeptWeights* kept, bool spares_memory,
                     const std::function<void()>& tick);

}  // namespace burnish
