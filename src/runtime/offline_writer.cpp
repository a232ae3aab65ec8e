#include <offline_model_generated.h>

#include <algorithm>
#include <map>
#include <utility>
#include <variant>
#include <vector>

#include "burnish/version.h"
#include "runtime/offline_layout.h"
#include "runtime/offline_model.h"

namespace burnish {
namespace {

using flatbuffers::Offset;

// Builds the description, and lists the blocks that it refers to. Arguments are encoded one
// statement at a time, since their order of evaluation would otherwise decide the file's bytes.
class Encoder {
 public:
  Encoder(const Graph& graph, const Schedule& schedule, const Metadata& metadata,
          const KeptWeights& kept) {
    // Otherwise -0.0 would count as the default, and come back as 0.0.
    builder_.ForceDefaults(true);
    const auto writer = encode(BURNISH_VERSION);
    const auto stored_graph = encode(graph);
    const auto stored_schedule = encode(schedule);
    const auto packed = kept.by_node.empty() ? 0 : encode(kept);
    const auto blocks = encode_blocks();
    const auto properties = encode(metadata);
    builder_.Finish(stored::CreateModel(builder_, writer, stored_graph, stored_schedule, blocks,
                                        properties, packed));
  }

  std::string_view description() const {
    return {reinterpret_cast<const char*>(builder_.GetBufferPointer()), builder_.GetSize()};
  }
  const std::vector<std::string_view>& blocks() const { return blocks_; }

 private:
  template <class Range, class Encode>
  auto list(const Range& items, const Encode& encode_item) {
    std::vector<decltype(encode_item(*items.begin()))> offsets;
    for (const auto& item : items) offsets.push_back(encode_item(item));
    return builder_.CreateVector(offsets);
  }
  template <class Range>
  auto list(const Range& items) {
    return list(items, [this](const auto& item) { return this->encode(item); });
  }

  Offset<flatbuffers::String> encode(std::string_view text) {
    return builder_.CreateString(text.data(), text.size());
  }

  // Tensors that share their elements, as tied weights do, share a block.
  Offset<stored::Tensor> encode(const Tensor& tensor) {
    const auto [entry, added] =
        block_numbers_.try_emplace({tensor.data(), tensor.byte_size()}, blocks_.size());
    if (added) blocks_.emplace_back(static_cast<const char*>(tensor.data()), tensor.byte_size());
    return stored::CreateTensor(builder_, static_cast<uint8_t>(tensor.dtype()),
                                builder_.CreateVector(tensor.shape()), entry->second);
  }

  Offset<stored::Dim> encode(const Dim& dim) {
    if (dim.is_constant()) return stored::CreateDim(builder_, dim.value());
    if (const auto name = dim.name()) return stored::CreateDim(builder_, -1, encode(*name));
    const size_t identity = std::ranges::find(nameless_dims_, dim) - nameless_dims_.begin();
    if (identity == nameless_dims_.size()) nameless_dims_.push_back(dim);
    return stored::CreateDim(builder_, -1, 0, identity);
  }

  Offset<stored::Input> encode_input(ValueId id, const Type& type) {
    return stored::CreateInput(builder_, id, static_cast<uint8_t>(type.dtype),
                               type.shape ? list(*type.shape) : 0);
  }

  Offset<stored::Output> encode(const Output& output) {
    return stored::CreateOutput(builder_, encode(output.name), output.value);
  }

  Offset<stored::Value> encode(const Value& value) {
    const auto name = encode(value.name);
    return stored::CreateValue(builder_, name, value.constant ? encode(*value.constant) : 0);
  }

  Offset<stored::Int> box(int64_t value) { return stored::CreateInt(builder_, value); }
  Offset<stored::Float> box(float value) { return stored::CreateFloat(builder_, value); }
  Offset<stored::Text> box(const std::string& text) {
    return stored::CreateText(builder_, encode(text));
  }
  Offset<stored::Ints> box(const Ints& values) {
    return stored::CreateInts(builder_, builder_.CreateVector(values));
  }
  Offset<stored::Floats> box(const std::vector<float>& values) {
    return stored::CreateFloats(builder_, builder_.CreateVector(values));
  }
  Offset<stored::Tensor> box(const Tensor& tensor) { return encode(tensor); }

  template <class Table>
  Offset<stored::Attribute> attribute(std::string_view name, Offset<Table> value) {
    return stored::CreateAttribute(builder_, encode(name),
                                   stored::AttributeValueTraits<Table>::enum_value, value.Union());
  }

  Offset<stored::Attribute> encode(const Attributes::Map::value_type& entry) {
    return std::visit([&](const auto& value) { return attribute(entry.first, box(value)); },
                      entry.second);
  }

  Offset<stored::Origin> encode(const Origin& origin) {
    const auto node = encode(origin.node);
    const auto op = encode(origin.op);
    const auto module = encode(origin.module);
    return stored::CreateOrigin(builder_, node, op, module, encode(origin.stack));
  }

  Offset<stored::Node> encode(const Node& node) {
    const auto op = encode(node.op);
    const auto inputs = builder_.CreateVector(node.inputs);
    const auto outputs = builder_.CreateVector(node.outputs);
    const auto attributes = list(node.attributes);
    const auto origins = list(node.origins);
    const auto encode_body = [&](const Graph& body) { return encode(body, /*is_body=*/true); };
    return stored::CreateNode(builder_, op, inputs, outputs, attributes, origins,
                              node.bodies.empty() ? 0 : list(node.bodies, encode_body));
  }

  Offset<stored::Graph> encode(const Graph& graph, bool is_body = false) {
    const auto values = list(graph.values);
    const auto nodes = list(graph.nodes);
    const auto inputs = list(graph.inputs, [&](ValueId id) {
      return encode_input(id, is_body ? Type() : graph[id].type);
    });
    return stored::CreateGraph(builder_, values, nodes, inputs, list(graph.outputs));
  }

  Offset<stored::Param> encode(const Params::value_type& param) {
    return stored::CreateParam(builder_, encode(param.first), param.second);
  }

  Offset<stored::TunedShape> encode(const TunedShape& tuned) {
    const auto inputs = list(tuned.inputs, [&](const Shape& shape) { return box(shape); });
    return stored::CreateTunedShape(builder_, inputs, list(tuned.params));
  }

  Offset<stored::KernelChoice> encode(const decltype(Schedule::kernels)::value_type& entry) {
    const KernelChoice& choice = entry.second;
    const auto kernel = encode(entry.first);
    const auto tactic = encode(choice.tactic);
    const auto packing = list(choice.packing);
    return stored::CreateKernelChoice(builder_, kernel, tactic, choice.version, packing,
                                      list(choice.shapes));
  }

  Offset<stored::Decision> encode(const decltype(Schedule::decisions)::value_type& entry) {
    const auto question = encode(entry.first);
    return stored::CreateDecision(builder_, question, encode(entry.second));
  }

  Offset<stored::Schedule> encode(const Schedule& schedule) {
    const auto disabled =
        list(schedule.disabled, [&](const std::string& name) { return box(name); });
    const auto machine = encode(schedule.machine);
    const auto kernels = list(schedule.kernels);
    return stored::CreateSchedule(builder_, disabled, machine, schedule.threads, kernels,
                                  list(schedule.decisions));
  }

  Offset<flatbuffers::Vector<Offset<stored::Property>>> encode(const Metadata& metadata) {
    return list(metadata, [&](const Metadata::value_type& entry) {
      const auto key = encode(entry.first);
      return stored::CreateProperty(builder_, key, encode(entry.second));
    });
  }

  Offset<stored::PackedWeights> encode(const KeptWeights& kept) {
    const auto encode_node = [&](const std::vector<Tensor>& tensors) {
      return stored::CreatePackedNode(builder_, list(tensors));
    };
    return stored::CreatePackedWeights(builder_, kept.tag, list(kept.by_node, encode_node));
  }

  Offset<flatbuffers::Vector<Offset<stored::Block>>> encode_blocks() {
    uint64_t end = 0;
    return list(blocks_, [&](std::string_view block) {
      const uint64_t offset = block_start(end);
      end = offset + block.size();
      return stored::CreateBlock(builder_, offset, block.size(), checksum(block));
    });
  }

  flatbuffers::FlatBufferBuilder builder_;
  std::vector<std::string_view> blocks_;
  std::map<std::pair<const void*, size_t>, uint32_t> block_numbers_;
  Dims nameless_dims_;
};

}  // namespace

void write_offline_model(const std::string& path, const Graph& graph, const Schedule& schedule,
                         const Metadata& metadata, const KeptWeights& kept) {
  // A new file takes the name, so a mapping of the old one stays as it is.
  AtomicFile file(path);
  const Encoder encoder(graph, schedule, metadata, kept);
  const std::string_view description = encoder.description();
  const OfflineHeader header = {.version = kOfflineFormatVersion,
                                .description_size = static_cast<uint32_t>(description.size()),
                                .description_checksum = checksum(description)};
  file.write(&header, sizeof(header));
  file.write(description);

  uint64_t end = sizeof(header) + description.size();
  for (const std::string_view block : encoder.blocks()) {
    file.write(std::string(block_start(end) - end, '\0'));
    file.write(block);
    end = block_start(end) + block.size();
  }
  file.commit();
}

}  // namespace burnish
