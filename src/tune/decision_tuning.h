// Racing the options of lowering's decisions.
#pragma once

#include <memory>

#include "tune/stint.h"

namespace burnish {

// Adds to the stint's result, and ends by `deadline` on its clock. Returns a program that is
// lowered as the result says, which is `program` if nothing changed.
std::shared_ptr<const Program> tune_decisions(Stint& stint,
                                              const std::shared_ptr<const Program>& program,
                                              double deadline);

}  // namespace burnish
