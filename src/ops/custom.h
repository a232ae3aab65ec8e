// The operators that programs register: see burnish/custom_operator.h.
#pragma once

#include <string_view>

#include "ops/op.h"

namespace burnish {

// Null if none of that name has been registered.
const Op* find_custom_op(std::string_view name);

}  // namespace burnish
