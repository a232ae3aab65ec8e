// The gates of recurrent cells with the standard's default functions.
#pragma once

#include <cstdint>

#include "base/cpu.h"

namespace burnish {

// One step of one sequence. Both products hold one gate after the other, biases included.
struct CellStep {
  const float* from_input;
  const float* from_state;
  float* h;
  // An LSTM's cell state. For kGruReset and nothing else, where the reset state goes.
  float* c;
  int64_t hidden;
};

enum class CellFunction : uint8_t {
  kRnn,
  kLstm,
  kGruLinearBeforeReset,
  // A GRU that resets first needs a product between its two halves.
  kGruReset,
  kGruUpdate,
};

using CellFn = void (*)(const CellStep&);

CellFn cell_fn(Isa isa, CellFunction function);

}  // namespace burnish
