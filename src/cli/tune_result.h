// What `burnish tune` leaves beside the model, in the forms that users of Ascend's AOE know.
#pragma once

#include <string>

#include "burnish/report.h"

namespace burnish::cli {

// The local time down to the millisecond, such as "20260314104713654".
std::string timestamp();

// The JSON of the result file, for the step that tuned operators. `id` is "<timestamp>_<pid>".
std::string result_json(const Report& report, const StepReport& step, const std::string& name,
                        const std::string& id);

// That the process has finished, and what `step` gained.
std::string closing_lines(const StepReport& step, const std::string& name);

}  // namespace burnish::cli
