// The files of `burnish run --output`.
#pragma once

#include <string>
#include <vector>

#include "cli/arguments.h"
#include "ir/graph.h"

namespace burnish::cli {

// A file in `folder` for each output. Whatever the outputs are called, the files stay inside it and
// are distinct, even where letter case is ignored.
std::vector<std::string> output_paths(const Graph& graph, const std::string& folder,
                                      OutputFormat format);

void write_output(const std::string& path, const Tensor& tensor, OutputFormat format);

}  // namespace burnish::cli
