// Turns a function of two elements into a broadcasting operator. The function is a struct with
//
//   template <class T> static T apply(T a, T b);                   for the three wide types
//   static std::optional<Dim> follow(const Dim& a, const Dim& b);  for contents, one of them
//   symbolic
//
// With more than two inputs, it is folded over them from the left.
#pragma once

#include <cstdint>
#include <optional>
#include <tuple>

#include "ir/dim.h"
#include "ops/op.h"

namespace burnish {

// Behind pointers, so that the loops are compiled once for all operators.
struct BinaryFunction {
  template <class T>
  using Apply = T (*)(T, T);

  std::tuple<Apply<double>, Apply<int64_t>, Apply<uint64_t>> apply;
  std::optional<Dim> (*follow)(const Dim&, const Dim&);
};

template <class F>
constexpr BinaryFunction kBinary = {
    {F::template apply<double>, F::template apply<int64_t>, F::template apply<uint64_t>},
    F::follow};

// A base for functions that say nothing about symbols.
struct Opaque {
  static std::optional<Dim> follow(const Dim& /*a*/, const Dim& /*b*/) { return std::nullopt; }
};

// Gives the output `dtype`, the broadcast shape, and contents where they follow.
void infer_binary(const Inference& in, DType dtype, const BinaryFunction& function);
void evaluate_binary(const Evaluation& run, const BinaryFunction& function);

// The function that ONNX calls "add", "mul", "min" or "max". Null for any other name.
const BinaryFunction* find_reduction(std::string_view name);

template <class F>
void evaluate_with(const Evaluation& run) {
  evaluate_binary(run, kBinary<F>);
}

}  // namespace burnish
