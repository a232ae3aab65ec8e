#include "formats/caffe/net.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/error.h"
#include "formats/wire.h"

namespace burnish::caffe {
namespace {

// V1's enumerators and today's types, by number.
// clang-format off
constexpr std::pair<std::string_view, std::string_view> kOldTypes[] = {
    {}, {"ACCURACY", "Accuracy"}, {"BNLL", "BNLL"}, {"CONCAT", "Concat"},
    {"CONVOLUTION", "Convolution"}, {"DATA", "Data"}, {"DROPOUT", "Dropout"},
    {"EUCLIDEAN_LOSS", "EuclideanLoss"}, {"FLATTEN", "Flatten"}, {"HDF5_DATA", "HDF5Data"},
    {"HDF5_OUTPUT", "HDF5Output"}, {"IM2COL", "Im2col"}, {"IMAGE_DATA", "ImageData"},
    {"INFOGAIN_LOSS", "InfogainLoss"}, {"INNER_PRODUCT", "InnerProduct"}, {"LRN", "LRN"},
    {"MULTINOMIAL_LOGISTIC_LOSS", "MultinomialLogisticLoss"}, {"POOLING", "Pooling"},
    {"RELU", "ReLU"}, {"SIGMOID", "Sigmoid"}, {"SOFTMAX", "Softmax"},
    {"SOFTMAX_LOSS", "SoftmaxWithLoss"}, {"SPLIT", "Split"}, {"TANH", "TanH"},
    {"WINDOW_DATA", "WindowData"}, {"ELTWISE", "Eltwise"}, {"POWER", "Power"},
    {"SIGMOID_CROSS_ENTROPY_LOSS", "SigmoidCrossEntropyLoss"}, {"HINGE_LOSS", "HingeLoss"},
    {"MEMORY_DATA", "MemoryData"}, {"ARGMAX", "ArgMax"}, {"THRESHOLD", "Threshold"},
    {"DUMMY_DATA", "DummyData"}, {"SLICE", "Slice"}, {"MVN", "MVN"}, {"ABSVAL", "AbsVal"},
    {"SILENCE", "Silence"}, {"CONTRASTIVE_LOSS", "ContrastiveLoss"}, {"EXP", "Exp"},
    {"DECONVOLUTION", "Deconvolution"}};
// clang-format on

std::string name_in(const TextField& field) {
  auto name = field.as<std::string>();
  if (!is_utf8(name)) fail("{}: the name is not UTF-8; save the file as UTF-8", field.place());
  return name;
}

std::string type_of(const TextField& layer) {
  if (layer.name == "layers" && layer.has("layer")) {
    unsupported("{}: this is Caffe's first format, V0; convert it with upgrade_net_proto_text",
                layer.place());
  }
  const TextField* type = layer.find("type");
  if (!type) fail("{}: the layer has no type; give it one", layer.place());
  if (type->kind != TextField::kWord) return name_in(*type);
  for (size_t number = 1; number < std::size(kOldTypes); ++number) {
    const auto& [word, name] = kOldTypes[number];
    if (type->text == word || type->text == cat("{}", number)) return std::string(name);
  }
  return type->text;
}

bool applies(const TextField& rule, const TextField& state) {
  constexpr std::string_view kPhases[] = {"TRAIN", "TEST"};
  const TextField* phase = rule.find("phase");
  if (phase && kPhases[phase->as_enum(kPhases)] != "TEST") return false;
  const auto level = state.get<int64_t>("level", 0);
  const auto stages = state.list<std::string>("stage");
  const auto is_on = [&](const std::string& stage) {
    return std::ranges::count(stages, stage) > 0;
  };
  return rule.get<int64_t>("min_level", level) <= level &&
         rule.get<int64_t>("max_level", level) >= level &&
         std::ranges::all_of(rule.list<std::string>("stage"), is_on) &&
         std::ranges::none_of(rule.list<std::string>("not_stage"), is_on);
}

bool is_included(const TextField& layer, const TextField& state) {
  const auto holds = [&](const TextField* rule) { return applies(*rule, state); };
  return (!layer.has("include") || std::ranges::any_of(layer.all("include"), holds)) &&
         std::ranges::none_of(layer.all("exclude"), holds);
}

Role role_of(const std::string& type) {
  if (type == "Input") return Role::kInput;
  if (type.ends_with("Data") && type != "DummyData") return Role::kData;
  const bool trains = type.ends_with("Loss") || type == "Accuracy" || type == "HDF5Output" ||
                      type == "DetectionEvaluate";
  return trains ? Role::kTraining : Role::kCompute;
}

// As `shape { dim: ... }` or, in old files, as the n-th of each of four lists.
std::optional<Shape> nth_shape(const TextField& settings, size_t index) {
  const auto shapes = settings.all("shape");
  if (!shapes.empty()) return shapes[std::min(index, shapes.size() - 1)]->list<int64_t>("dim");
  Shape shape;
  for (const char* field : {"batch_size", "num", "channels", "height", "width"}) {
    const auto sizes = settings.list<int64_t>(field);
    if (!sizes.empty()) shape.push_back(sizes[std::min(index, sizes.size() - 1)]);
  }
  return shape.size() == 4 ? std::optional(shape) : std::nullopt;
}

std::optional<Shape> declared_shape(const Layer& layer, size_t top) {
  const TextField& text = *layer.text;
  if (layer.type == "Input") return nth_shape(text.message("input_param"), top);
  if (layer.type == "DummyData") return nth_shape(text.message("dummy_data_param"), top);
  return top == 0 ? nth_shape(text.message("memory_data_param"), 0) : std::nullopt;
}

class NetReader {
 public:
  explicit NetReader(const TextField& text) : text_(text) {}

  Net read() {
    add_inputs();
    for (const TextField& field : text_.fields) {
      if (field.name != "layer" && field.name != "layers") continue;
      if (is_included(field, text_.message("state"))) {
        add_layer(field);
      } else {
        net_.other_phases.push_back(type_of(field));
      }
    }
    // Before there was an Input layer, this one stood in for it.
    if (std::ranges::none_of(net_.layers, &Layer::is_fed)) {
      for (Layer& layer : net_.layers) {
        if (layer.type == "DummyData") layer.role = Role::kInput;
      }
    }
    return std::move(net_);
  }

 private:
  void add_inputs() {
    const auto names = text_.all("input");
    const auto shapes = text_.all("input_shape");
    const auto sizes = text_.list<int64_t>("input_dim");
    if (!sizes.empty() && sizes.size() != 4 * names.size()) {
      fail("{}: there are {} input_dim for {} input; give four for each",
           text_.all("input_dim")[0]->place(), sizes.size(), names.size());
    }
    if (!shapes.empty() && shapes.size() != names.size()) {
      fail("{}: there are {} input_shape for {} input; give one for each", shapes[0]->place(),
           shapes.size(), names.size());
    }
    for (ptrdiff_t i = 0; i < std::ssize(names); ++i) {
      net_.layers.push_back({name_in(*names[i]), "Input", Role::kInput, names[i]});
      Blob& blob = add_top(*names[i]);
      if (!shapes.empty()) blob.declared = shapes[i]->list<int64_t>("dim");
      if (!sizes.empty()) blob.declared.emplace(sizes.begin() + 4 * i, sizes.begin() + 4 * i + 4);
    }
  }

  void add_layer(const TextField& text) {
    const TextField* name = text.find("name");
    net_.layers.push_back(
        {.name = name ? name_in(*name) : "", .type = type_of(text), .text = &text});
    Layer& layer = net_.layers.back();
    layer.role = role_of(layer.type);
    for (const TextField* bottom : text.all("bottom")) {
      const auto found = latest_.find(name_in(*bottom));
      if (found == latest_.end()) {
        fail("{}: {} reads '{}', which no input or earlier layer gives; check the name",
             bottom->place(), describe(layer), bottom->text);
      }
      layer.bottoms.push_back(found->second);
      const Layer& writer = net_.layers[net_.blobs[found->second].layer];
      if (writer.role == Role::kTraining) layer.role = Role::kTraining;
    }
    for (const TextField* top : text.all("top")) {
      Blob& blob = add_top(*top);
      blob.declared = declared_shape(layer, layer.tops.size() - 1);
    }
  }

  Blob& add_top(const TextField& field) {
    Layer& layer = net_.layers.back();
    const BlobId id = net_.blobs.size();
    const auto [entry, is_new] = latest_.try_emplace(name_in(field), id);
    if (entry->first.empty()) fail("{}: the name is empty; give one", field.place());
    if (!is_new && std::ranges::count(layer.bottoms, entry->second) == 0) {
      fail("{}: {} writes '{}', as {} did; give it another name", field.place(), describe(layer),
           entry->first, describe(net_.layers[net_.blobs[entry->second].layer]));
    }
    entry->second = id;
    layer.tops.push_back(id);
    return net_.blobs.emplace_back(Blob{entry->first, net_.layers.size() - 1});
  }

  const TextField& text_;
  Net net_;
  std::map<std::string, BlobId> latest_;
};

}  // namespace

Net read_net(const TextField& text) {
  if (text.has("layer") || text.has("layers")) return NetReader(text).read();
  if (text.has("base_lr") || text.has("net") || text.has("train_net")) {
    fail("the file describes a solver, not a net; name the net's prototxt, often deploy.prototxt");
  }
  fail("the file has no layers, so it is no Caffe net; name the net's prototxt");
}

std::string describe(const Layer& layer) { return cat("{} '{}'", layer.type, layer.name); }

}  // namespace burnish::caffe
