// Which stages of tuning a job searches in. The other one still takes what the bank has.
#pragma once

#include <cstdint>

namespace burnish {

enum class Stages : uint8_t { kBoth, kSubgraphs, kOperators };

}  // namespace burnish
