// What a user probably meant to type.
#pragma once

#include <string>
#include <vector>

namespace burnish::cli {

// The command line as if the shell had expanded the `~/` of `--flag=~/path`, and with
// `help COMMAND` as `COMMAND --help`.
std::vector<std::string> as_meant(int argc, const char* const* argv);

// "there is no flag '--budjet'; did you mean '--budget'?", for a `kind` of "flag".
std::string describe_unknown(const std::string& kind, const std::string& word,
                             const std::vector<std::string>& known);

}  // namespace burnish::cli
