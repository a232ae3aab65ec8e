// What the attributes of an LSTM, a GRU or an RNN say, for its evaluation, its kernel and passes.
//
// The graph has these operators with layout=0 only. Their `activations` are one string, the names
// apart by spaces.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace burnish {

struct GateFunction {
  double (*formula)(double x, double alpha, double beta) = nullptr;
  double alpha = 0;
  double beta = 0;

  double operator()(double x) const { return formula(x, alpha, beta); }
  friend bool operator==(const GateFunction&, const GateFunction&) = default;
};

struct Recurrence {
  enum Input : uint8_t { kX, kW, kR, kBias, kLengths, kInitialH, kInitialC, kPeepholes };
  // The numbers count a cell's gates.
  enum Cell : uint8_t { kRnn = 1, kGru = 3, kLstm = 4 };

  // Throws on bad attributes.
  explicit Recurrence(const Node& node);

  int64_t gates() const { return cell; }
  bool runs_backwards(int64_t direction) const { return reversed || direction == 1; }

  Cell cell;
  int64_t directions = 1;
  bool reversed = false;
  bool linear_before_reset = false;
  bool input_forget = false;
  // Infinite if there is none.
  double clip;
  // The standard's f, g and h, as many as the cell has, for one direction after the other.
  std::vector<GateFunction> functions;
  bool has_default_functions = true;
};

inline bool is_recurrent(std::string_view op) { return op == "LSTM" || op == "GRU" || op == "RNN"; }

// Throws unless a sequence of the batch can be this long.
void check_sequence_length(int64_t length, int64_t steps);

}  // namespace burnish
