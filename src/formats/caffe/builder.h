// From the chosen layers of a net to a graph, for given shapes of its inputs.
#pragma once

#include <string>
#include <vector>

#include "formats/caffe/layers.h"
#include "formats/caffe/selection.h"

namespace burnish::caffe {

struct Built {
  // Whole only if nothing is unsupported.
  Graph graph;
  std::vector<std::string> unsupported;
  std::vector<std::string> warnings;
};

// `shapes` has one for each of the selection's inputs. Errors name the layer and its line.
Built build_graph(const Selection& selection, const std::vector<Dims>& shapes, Supply supply);

}  // namespace burnish::caffe
