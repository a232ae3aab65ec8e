// Checksums catch accidents. Since anyone can compute them, all that they cover is checked as well.
#include <offline_model_generated.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <map>
#include <utility>
#include <vector>

#include "base/cpu.h"
#include "base/error.h"
#include "base/thread_pool.h"
#include "burnish/version.h"
#include "ops/infer.h"
#include "ops/lowered.h"
#include "runtime/offline_layout.h"
#include "runtime/offline_model.h"

namespace burnish {
namespace {

[[noreturn]] void damaged(std::string_view what) {
  fail("is damaged: {}; copy it again, or optimize the model again", what);
}

[[noreturn]] void truncated() { fail("is truncated; copy it again, or optimize the model again"); }

OfflineHeader read_header(std::string_view bytes) {
  if (bytes.empty()) fail("is empty; copy it again, or optimize the model again");
  if (bytes.starts_with("version https://git-lfs")) {
    fail("is a Git LFS pointer, not the model; fetch the model with `git lfs pull`");
  }
  if (!is_offline_model(bytes)) {
    fail("is not a Burnish offline model; make one with `burnish optimize` or `burnish convert`");
  }
  OfflineHeader header;
  if (bytes.size() < sizeof(header)) truncated();
  std::memcpy(&header, bytes.data(), sizeof(header));
  if (header.version == 0) damaged("its format version is 0");
  if (header.version > kOfflineFormatVersion) {
    unsupported("has format version {}, and Burnish {} reads versions up to {}; upgrade Burnish",
                header.version, BURNISH_VERSION, kOfflineFormatVersion);
  }
  return header;
}

const stored::Model& verify_description(std::string_view bytes, const OfflineHeader& header) {
  const std::string_view description = bytes.substr(sizeof(header), header.description_size);
  if (description.size() < header.description_size) truncated();
  if (description.size() >= FLATBUFFERS_MAX_BUFFER_SIZE ||
      checksum(description) != header.description_checksum) {
    damaged("its graph does not match its checksum");
  }
  // Each level of bodies is a graph and a node deeper. The rest takes a model, an attribute and a
  // box.
  constexpr int kMaxDepth = 2 * (kMaxNesting + 1) + 3;
  // A table takes four bytes at least, so only tables that are shared could pass this count.
  const size_t max_tables = description.size() / 4;
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(description.data()),
                                 description.size(), kMaxDepth, max_tables);
  if (!stored::VerifyModelBuffer(verifier)) damaged("its description is malformed");
  return *stored::GetModel(description.data());
}

std::vector<std::string_view> verify_blocks(std::string_view bytes, const OfflineHeader& header,
                                            const stored::Model& model) {
  const uint64_t start = block_start(sizeof(header) + header.description_size);
  std::vector<std::string_view> blocks;
  uint64_t end = 0;
  for (const stored::Block* block : *model.blocks()) {
    const uint64_t offset = block->offset();
    if (offset > bytes.size() || block->size() > bytes.size() ||
        start + offset + block->size() > bytes.size()) {
      truncated();
    }
    if (offset < end || offset != block_start(offset)) damaged("its weights are misplaced");
    end = offset + block->size();
    blocks.push_back(bytes.substr(start + offset, block->size()));
  }
  // Less than this is quicker to read than a thread is to start.
  constexpr uint64_t kBytesForAThread = 1 << 20;
  const auto threads = static_cast<int>(std::min<uint64_t>(usable_cores(), end / kBytesForAThread));
  std::atomic<bool> intact = true;
  parallel_for(std::ssize(blocks), threads, [&](int64_t index, int) {
    if (checksum(blocks[index]) != model.blocks()->Get(index)->checksum()) intact = false;
  });
  if (!intact) damaged("its weights do not match their checksum");
  return blocks;
}

bool matches_checksums(std::string_view bytes) {
  try {
    const OfflineHeader header = read_header(bytes);
    verify_blocks(bytes, header, verify_description(bytes, header));
    return true;
  } catch (const Error&) {
    return false;
  }
}

DType read_dtype(uint8_t number) {
  const std::optional<DType> dtype = dtype_from_number(number);
  if (!dtype) unsupported("uses the unknown element type {}; upgrade Burnish", int{number});
  return *dtype;
}

// Turns a verified description into a graph and a schedule.
class Decoder {
 public:
  Decoder(std::shared_ptr<const MappedFile> file, std::vector<std::string_view> blocks,
          size_t description_size)
      : file_(std::move(file)), blocks_(std::move(blocks)), unread_(description_size) {}

  OfflineModel decode(const stored::Model& model) {
    OfflineModel result = {decode_checked(model.graph()), decode(model.schedule()),
                           decode(model.writer()), file_};
    if (model.packed()) result.kept = decode(model.packed());
    if (!model.metadata()) return result;
    for (const stored::Property* property : *model.metadata()) {
      result.metadata[decode(property->key())] = decode(property->value());
    }
    return result;
  }

 private:
  // The writer shares no strings or vectors. A small file that did could fill the memory.
  void spend(size_t bytes) {
    if (bytes > unread_) damaged("its description overlaps itself");
    unread_ -= bytes;
  }

  std::string decode(const flatbuffers::String* text) {
    spend(text->size());
    return text->str();
  }

  // Copied as bytes, since the verifier lets 8-byte elements sit at any multiple of 4.
  template <class T>
  std::vector<T> numbers(const flatbuffers::Vector<T>* source) {
    spend(source->size() * sizeof(T));
    std::vector<T> values(source->size());
    if (!values.empty()) std::memcpy(values.data(), source->Data(), values.size() * sizeof(T));
    return values;
  }

  template <class Table>
  auto list(const flatbuffers::Vector<flatbuffers::Offset<Table>>* tables) {
    std::vector<decltype(decode(tables->Get(0)))> items;
    for (const Table* table : *tables) items.push_back(decode(table));
    return items;
  }

  Shape decode_shape(const flatbuffers::Vector<int64_t>* sizes) {
    Shape shape = numbers(sizes);
    if (shape.size() > kMaxRank) damaged("a tensor has too many dimensions");
    element_count(shape);
    return shape;
  }

  Tensor decode(const stored::Tensor* tensor) {
    if (tensor->block() >= blocks_.size()) damaged("a tensor has no elements");
    const std::string_view block = blocks_[tensor->block()];
    Tensor view(read_dtype(tensor->dtype()), decode_shape(tensor->shape()), block.data(), file_);
    if (view.byte_size() != block.size()) damaged("a tensor's elements do not fill its shape");
    return view;
  }

  std::vector<Tensor> decode(const stored::PackedNode* node) {
    spend(node->tensors()->size());
    std::vector<Tensor> tensors = list(node->tensors());
    for (const Tensor& tensor : tensors) {
      if (tensor.dtype() != DType::kFloat32) damaged("its packed weights are not in words");
    }
    return tensors;
  }

  KeptWeights decode(const stored::PackedWeights* packed) {
    return {packed->tag(), list(packed->nodes())};
  }

  Dim decode(const stored::Dim* dim) {
    if (dim->size() >= 0) return dim->size();
    if (dim->name()) return Dim::symbol(decode(dim->name()));
    return nameless_dims_.try_emplace(dim->identity(), Dim::unknown()).first->second;
  }

  Type decode(const stored::Input* input) {
    Type type = {read_dtype(input->dtype())};
    if (input->shape()) type.shape = list(input->shape());
    if (type.rank() > kMaxRank) damaged("an input has too many dimensions");
    return type;
  }

  Output decode(const stored::Output* output) { return {decode(output->name()), output->value()}; }

  Value decode(const stored::Value* value) {
    if (!value->constant()) return {decode(value->name())};
    const Tensor constant = decode(value->constant());
    return {decode(value->name()), type_of(constant), constant};
  }

  Attribute decode(const stored::Attribute* attribute) {
    if (const auto* box = attribute->value_as_Int()) return box->value();
    if (const auto* box = attribute->value_as_Float()) return box->value();
    if (const auto* box = attribute->value_as_Text()) return decode(box->value());
    if (const auto* box = attribute->value_as_Ints()) return numbers(box->values());
    if (const auto* box = attribute->value_as_Floats()) return numbers(box->values());
    if (const auto* box = attribute->value_as_Tensor()) return decode(box);
    unsupported("has an attribute of an unknown kind; upgrade Burnish");
  }

  Origin decode(const stored::Origin* origin) {
    return {decode(origin->node()), decode(origin->op()), decode(origin->module_()),
            decode(origin->stack())};
  }

  Node decode(const stored::Node* source) {
    Node node = {.op = decode(source->op()),
                 .inputs = numbers(source->inputs()),
                 .outputs = numbers(source->outputs()),
                 .origins = list(source->origins())};
    if (is_lowered(node.op)) damaged(cat("it holds the internal operator {}", node.op));
    if (!find_op(node.op)) {
      unsupported(
          "uses the unknown operator {}; upgrade Burnish, or if it is a custom one, call "
          "burnish::register_operator before loading",
          node.op);
    }
    for (const stored::Attribute* attribute : *source->attributes()) {
      node.attributes.set(decode(attribute->name()), decode(attribute));
    }
    if (source->bodies()) node.bodies = list(source->bodies());
    return node;
  }

  Graph decode(const stored::Graph* source) {
    Graph graph = {.values = list(source->values()),
                   .nodes = list(source->nodes()),
                   .outputs = list(source->outputs())};
    for (const stored::Input* input : *source->inputs()) graph.inputs.push_back(input->value());
    return graph;
  }

  Graph decode_checked(const stored::Graph* source) {
    Graph graph = decode(source);
    check_structure(graph);
    for (const stored::Input* input : *source->inputs()) graph[input->value()].type = decode(input);
    infer_types(graph);
    for (const Output& output : graph.outputs) {
      if (graph[output.value].type.is_sequence()) damaged("an output is a sequence");
    }
    return graph;
  }

  Params decode_params(const flatbuffers::Vector<flatbuffers::Offset<stored::Param>>* source) {
    Params params;
    for (const stored::Param* param : *source) params[decode(param->name())] = param->value();
    return params;
  }

  TunedShape decode(const stored::TunedShape* source) {
    TunedShape tuned = {.params = decode_params(source->params())};
    for (const stored::Ints* shape : *source->inputs()) {
      tuned.inputs.push_back(decode_shape(shape->values()));
    }
    return tuned;
  }

  Schedule decode(const stored::Schedule* source) {
    Schedule schedule = {.machine = decode(source->machine()), .threads = source->threads()};
    if (schedule.threads < 0) damaged("its thread count is negative");
    for (const stored::Text* name : *source->disabled()) {
      schedule.disabled.insert(decode(name->value()));
    }
    for (const stored::KernelChoice* choice : *source->kernels()) {
      schedule.kernels[decode(choice->kernel())] = {decode(choice->tactic()), choice->version(),
                                                    decode_params(choice->packing()),
                                                    list(choice->shapes())};
    }
    if (!source->decisions()) return schedule;
    for (const stored::Decision* decision : *source->decisions()) {
      schedule.decisions[decode(decision->question())] = decode(decision->option());
    }
    return schedule;
  }

  std::shared_ptr<const MappedFile> file_;
  std::vector<std::string_view> blocks_;
  size_t unread_;
  std::map<uint32_t, Dim> nameless_dims_;
};

}  // namespace

bool is_offline_model(std::string_view bytes) {
  const std::string_view magic(kOfflineMagic.data(), kOfflineMagic.size());
  return !bytes.empty() && magic.starts_with(bytes.substr(0, magic.size()));
}

OfflineModel read_offline_model(const std::string& path) {
  const std::shared_ptr<const MappedFile> file = MappedFile::open(path, matches_checksums);
  try {
    const OfflineHeader header = read_header(file->bytes());
    const stored::Model& model = verify_description(file->bytes(), header);
    return Decoder(file, verify_blocks(file->bytes(), header, model), header.description_size)
        .decode(model);
  } catch (const Error&) {
    rethrow_with_context(path);
  }
}

}  // namespace burnish
