// What each command does. All throw Error when they fail.
#pragma once

#include "cli/arguments.h"

namespace burnish::cli {

void optimize_command(const Arguments& arguments);
void tune_command(const Arguments& arguments);
// Serves `export` too, which differs only in the file that it writes.
void convert_command(const Arguments& arguments);
void run_command(const Arguments& arguments);
void inspect_command(const Arguments& arguments);
void profile_command(const Arguments& arguments);
void bank_command(const Arguments& arguments);

}  // namespace burnish::cli
