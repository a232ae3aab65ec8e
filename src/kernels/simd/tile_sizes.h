// The sizes of register tile that an instruction set has room for. They decide how weights can be
// packed, so a desktop must know NEON's to plan for a device, though it cannot run its tiles.
#pragma once

#include <algorithm>

#include "kernels/simd/tile.h"

namespace burnish {

struct TileSizes {
  int lanes;
  int registers;
  // Whether a tile holds a vector of each row of A, and one of B. Otherwise it holds one element of
  // A, and a whole row of B.
  bool holds_rows;

  constexpr int widest() const { return registers == 32 ? 4 : 3; }
  constexpr int widest_narrow() const { return registers / 8; }

  // A single vector gains nothing beyond eight rows, since it is then bound by loads.
  constexpr int tallest(int vectors) const {
    const int rows =
        holds_rows ? (registers - 1) / (vectors + 1) : (registers - vectors - 1) / vectors;
    return std::min(rows, vectors == 1 || vectors == 3 ? 8 : kMaxTileRows);
  }

  // Without its functions.
  constexpr TileSet outline() const {
    TileSet set = {.lanes = lanes, .max_vectors = widest()};
    for (int vectors = 1; vectors <= widest(); ++vectors) set.max_rows[vectors] = tallest(vectors);
    return set;
  }
};

constexpr TileSizes kNeonSizes = {4, 32, true};

}  // namespace burnish
