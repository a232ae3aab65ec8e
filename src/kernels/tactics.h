// Every tactic, for the registry to list.
#pragma once

#include "kernels/tactic.h"

namespace burnish {}  // namespace burnish
