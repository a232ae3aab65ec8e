// Elementwise arithmetic on floats. Results never overlap operands.
#pragma once

#include <cstdint>

#include "base/cpu.h"

namespace burnish {

enum class Unary : uint8_t {
  kIdentity,
  kAbs,
  kNeg,
  kReciprocal,
  kSqrt,
  kExp,
  kErf,
  kLog,
  kSin,
  kCos,
  kAtan,
  kSoftplus,
  kFloor,
  kCeil,
  kRound,
  kSquare,
  kCube,
  kHalfPower,  // Unlike a square root, pow(x, 0.5) is positive at -0 and at -infinity.
};

using UnaryFn = void (*)(const float* from, float* to, int64_t size);

UnaryFn unary_fn(Isa isa, Unary function);

enum class Binary : uint8_t { kAdd, kSub, kMul, kDiv, kMin, kMax, kPRelu };

// Which operand, if any, has a single value for each row.
enum class Repeated : uint8_t { kNeither, kFirst, kSecond };

struct BinaryBlock {
  const float* a;
  const float* b;
  float* to;  // Dense.
  int64_t rows;
  int64_t columns;
  int64_t a_stride;  // From row to row.
  int64_t b_stride;
};

using BinaryFn = void (*)(const BinaryBlock&);

BinaryFn binary_fn(Isa isa, Binary function, Repeated repeated);

}  // namespace burnish
