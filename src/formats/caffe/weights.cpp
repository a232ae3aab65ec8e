#include "formats/caffe/weights.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "base/error.h"
#include "formats/identify.h"
#include "formats/raw_tensor.h"
#include "formats/wire.h"
#include "ir/elements.h"

namespace burnish::caffe {
namespace {

// Field numbers, from caffe.proto. The raw ones are NVIDIA's.
namespace net_field {
constexpr uint32_t kOldLayer = 2;
constexpr uint32_t kLayer = 100;
}  // namespace net_field

namespace blob_field {
constexpr uint32_t kWidth = 4;  // After num, channels and height.
constexpr uint32_t kFloats = 5;
constexpr uint32_t kShape = 7;
constexpr uint32_t kDoubles = 8;
constexpr uint32_t kRawType = 10;
constexpr uint32_t kRaw = 12;
}  // namespace blob_field

struct LayerFields {
  uint32_t name = 0;
  uint32_t blobs = 0;
  uint32_t inner = 0;  // The V0 layer inside a V1 layer.
};

constexpr LayerFields kCurrent = {.name = 1, .blobs = 7};
constexpr LayerFields kV1 = {.name = 4, .blobs = 6, .inner = 1};
constexpr LayerFields kV0 = {.name = 1, .blobs = 50};

struct StoredLayer {
  std::string_view name;
  std::vector<std::string_view> blobs;
};

void read_layer(std::string_view message, const LayerFields& fields, StoredLayer& layer) {
  for_each_field(message, [&](const Field& field) {
    if (field.number() == fields.name) layer.name = field.bytes();
    if (field.number() == fields.blobs) layer.blobs.push_back(field.bytes());
    if (field.number() == fields.inner) read_layer(field.bytes(), kV0, layer);
  });
}

std::vector<StoredLayer> read_layers(std::string_view bytes) {
  std::vector<StoredLayer> layers;
  for_each_field(bytes, [&](const Field& field) {
    if (field.number() == net_field::kLayer) {
      read_layer(field.bytes(), kCurrent, layers.emplace_back());
    } else if (field.number() == net_field::kOldLayer) {
      read_layer(field.bytes(), kV1, layers.emplace_back());
    }
  });
  return layers;
}

DType raw_type(int64_t number) {
  constexpr DType kTypes[] = {DType::kFloat64, DType::kFloat32, DType::kFloat16};
  if (number < 0 || number >= std::ssize(kTypes)) unsupported("a blob holds integers");
  return kTypes[number];
}

Tensor read_blob(std::string_view message, const std::shared_ptr<const void>& owner) {
  Shape shape;
  Shape old_shape;
  DType dtype = DType::kFloat32;
  std::string_view bytes;
  std::string joined;  // Only if the elements come in several parts.
  const auto append = [&](std::string_view part) {
    if (bytes.empty()) {
      bytes = part;
      return;
    }
    if (joined.empty()) joined = bytes;
    bytes = joined.append(part);
  };
  for_each_field(message, [&](const Field& field) {
    const uint32_t number = field.number();
    if (number <= blob_field::kWidth) {
      old_shape.resize(4);
      old_shape[number - 1] = field.integer();
    } else if (number == blob_field::kShape) {
      for_each_field(field.bytes(), [&](const Field& dim) { dim.append_integers(shape); });
    } else if (number == blob_field::kFloats) {
      append(field.fixed_elements(Field::kFixed32));
    } else if (number == blob_field::kDoubles) {
      dtype = DType::kFloat64;
      append(field.fixed_elements(Field::kFixed64));
    } else if (number == blob_field::kRawType) {
      dtype = raw_type(field.integer());
    } else if (number == blob_field::kRaw) {
      append(field.bytes());
    }
  });
  return converted(tensor_from_bytes(dtype, shape.empty() ? old_shape : shape, bytes,
                                     joined.empty() ? owner : nullptr),
                   DType::kFloat32);
}

Tensor read_blob(const TextField& text) {
  Shape shape = text.message("shape").list<int64_t>("dim");
  if (text.has("num")) {
    shape.clear();
    for (const char* size : {"num", "channels", "height", "width"}) {
      shape.push_back(text.get<int64_t>(size, 0));
    }
  }
  const auto values = text.list<double>(text.has("double_data") ? "double_data" : "data");
  if (element_count(shape) != std::ssize(values)) {
    fail("{}: a blob of the shape {} has {} values", text.place(), shape, values.size());
  }
  return converted(Tensor::of(shape, values), DType::kFloat32);
}

// Says what the file is instead, if it plainly holds no weights.
void check_kind(std::string_view bytes) {
  constexpr std::string_view kCure = "give the net's .caffemodel as the weights";
  if (bytes.starts_with("\x89HDF")) {
    unsupported("the weights are in HDF5; load them in Caffe, and net.save() a .caffemodel");
  }
  const std::optional<FileKind> kind = identify(bytes);
  if (kind && kind->is_stand_in) fail("the file is {}; {}", kind->description, kind->cure);
  if (kind && kind->framework == Framework::kCaffe) {
    if (is_text(bytes)) fail("the file is a prototxt, which holds no weights; {}", kCure);
    return;
  }
  if (kind) fail("the file is {}, not Caffe's weights; {}", kind->description, kCure);
  // These start with a number, and a net never does.
  if (bytes.starts_with('\x08')) {
    fail("the file may be a solver's state, a mean image or an ONNX model, but is no net; {}",
         kCure);
  }
}

}  // namespace

Weights::Weights(const Net& net, std::string path) : path_(std::move(path)) {
  for (const Layer& layer : net.layers) {
    if (layer.is_fed()) continue;
    for (const TextField* blob : layer.text->all("blobs"))
      blobs_[&layer].push_back(read_blob(*blob));
  }
  if (!path_.empty()) read_file(net);
  share(net);
}

void Weights::read_file(const Net& net) {
  file_ = MappedFile::open(path_);
  try {
    check_kind(file_->bytes());
  } catch (const Error&) {
    rethrow_with_context(path_);
  }
  std::map<std::string_view, std::deque<const Layer*>> by_name;
  for (const Layer& layer : net.layers) {
    // Names may repeat, most often between a layer and its activation.
    if (!layer.is_fed() && layer.type != "ReLU") by_name[layer.name].push_back(&layer);
  }
  try {
    for (const StoredLayer& stored : read_layers(file_->bytes())) {
      if (stored.blobs.empty()) continue;
      std::deque<const Layer*>& owners = by_name[stored.name];
      if (owners.empty()) {
        if (is_utf8(stored.name)) spare_.emplace_back(stored.name);
        continue;
      }
      std::vector<Tensor>& blobs = blobs_[owners.front()];
      owners.pop_front();
      blobs.clear();
      for (const std::string_view blob : stored.blobs) blobs.push_back(read_blob(blob, file_));
    }
  } catch (const UnsupportedError&) {
    rethrow_with_context(path_);
  } catch (const Error& error) {
    fail("{}: the file is truncated or damaged, or is no .caffemodel ({}); download it again",
         path_, error.what());
  }
  // Most blobs are misaligned in the file, and have been copied.
  file_->release_pages();
}

// Blobs of one name are one, so the file need hold only one of the layers that use them.
void Weights::share(const Net& net) {
  const auto names_of = [](const Layer& layer) {
    std::vector<std::string> names;
    for (const TextField* param : layer.text->all("param")) {
      const bool is_old = param->kind == TextField::kString;
      names.push_back(is_old ? param->text : param->get<std::string>("name", ""));
    }
    return names;
  };
  std::map<std::string, Tensor> named;
  for (const Layer& layer : net.layers) {
    if (of(layer).empty()) continue;
    const std::vector<std::string> names = names_of(layer);
    for (size_t i = 0; i < std::min(names.size(), of(layer).size()); ++i) {
      if (!names[i].empty()) named.emplace(names[i], of(layer)[i]);
    }
  }
  for (const Layer& layer : net.layers) {
    if (layer.is_fed() || !of(layer).empty()) continue;
    for (const std::string& name : names_of(layer)) {
      if (!named.contains(name)) break;
      blobs_[&layer].push_back(named.at(name));
    }
  }
}

const std::vector<Tensor>& Weights::of(const Layer& layer) const {
  static const std::vector<Tensor> none;
  const auto found = blobs_.find(&layer);
  return found == blobs_.end() ? none : found->second;
}

}  // namespace burnish::caffe
