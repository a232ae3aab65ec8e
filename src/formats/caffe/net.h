// What a prototxt says of a net in its TEST phase, in the current format's terms.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "burnish/tensor.h"
#include "formats/text_proto.h"

namespace burnish::caffe {

// An index into Net::blobs.
using BlobId = size_t;

// One content of a blob. A layer that works in place makes a new one of the same name.
struct Blob {
  std::string name;
  size_t layer = 0;  // That writes it.
  // Of an input, where the prototxt tells.
  std::optional<Shape> declared;
};

enum class Role : uint8_t {
  kCompute,
  kInput,
  kData,      // Reads a data set, so its tops are inputs here.
  kTraining,  // A loss or a metric, or what follows one.
};

struct Layer {
  std::string name;
  std::string type;
  Role role = Role::kCompute;
  const TextField* text = nullptr;
  std::vector<BlobId> bottoms;
  std::vector<BlobId> tops;

  bool is_fed() const { return role == Role::kInput || role == Role::kData; }
};

struct Net {
  // In running order. Inputs that the net declares outside any layer get one each.
  std::vector<Layer> layers;
  std::vector<Blob> blobs;
  // The types of the layers that belong to another phase, level or stage.
  std::vector<std::string> other_phases;
};

// The result points into `text`.
Net read_net(const TextField& text);

// For messages: "Convolution 'conv1'".
std::string describe(const Layer& layer);

}  // namespace burnish::caffe
