// The files of `burnish run --input`, matched to a model's inputs.
#pragma once

#include <string>
#include <vector>

#include "burnish/shapes.h"
#include "ir/graph.h"
#include "optimize/samples.h"

namespace burnish::cli {

struct InputFile {
  std::string name;  // Of the input, if the user gave one.
  std::string path;
};

// Splits lists at commas, and NAME=FILE at the sign, unless a file has that very name.
std::vector<InputFile> parse_input_files(const Graph& graph, const std::vector<std::string>& items);

// A tensor goes to the input that NAME=, its key in the file or the file's name stands for. The
// others fill the remaining inputs in order. A raw file takes the `stated` shape that it fills.
Tensors read_inputs(const Graph& graph, const std::vector<InputFile>& files,
                    const std::vector<InputShapes>& stated);

// The same files as one sample, for a model that has no graph until it has been run on one.
Sample read_example(const std::vector<std::string>& items);

}  // namespace burnish::cli
