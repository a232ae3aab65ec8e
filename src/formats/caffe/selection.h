// Which of a net's layers the wanted outputs need.
#pragma once

#include <string>
#include <vector>

#include "formats/caffe/net.h"
#include "formats/imported.h"

namespace burnish::caffe {

struct Selection {
  struct Port {
    std::string name;
    BlobId blob = 0;
  };

  std::vector<Port> inputs;
  std::vector<Port> outputs;
  // Those that compute, in running order.
  std::vector<const Layer*> layers;
};

// A blob's name stands for its last content, as in pycaffe, except that an input's stands for what
// is fed. A layer's name stands for all its tops, and "layer:1" for one. The net's own outputs are
// the blobs that nothing reads, by name as in Caffe, and what its losses would judge.
Selection select_layers(const Net& net, const ImportOptions& options);

// The same for known ends. The net's own inputs are added where they are needed.
Selection select_between(const Net& net, std::vector<Selection::Port> inputs,
                         std::vector<Selection::Port> outputs);

}  // namespace burnish::caffe
