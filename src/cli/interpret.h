// From the words of a command line to what they mean.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/arguments.h"
#include "formats/shapes/atc.h"

namespace burnish::cli {

// What needs a second look before it goes into Arguments.
struct Words {
  std::optional<std::string> model_flag;
  std::string level = "lossless";
  std::optional<std::string> device;
  std::string calibration = "mse";
  std::string layout = "auto";
  std::string output_format = "NPY";
  std::vector<std::string> reports;
  std::optional<std::string> tensor_info;

  // As AOE and ATC spell them.
  std::optional<int> job_type;
  std::optional<std::string> framework;
  std::optional<std::string> output_stem;
  std::optional<std::string> out_nodes;
  AtcShapes atc_shapes;
};

// Throws UsageError on words that make no sense, and Error on what they cannot be used for.
void interpret(const Words& words, Arguments& arguments);

}  // namespace burnish::cli
