// An offline model. Its checksums are put right, and it is loaded and, if it is small, run.
#include <offline_model_generated.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "fuzz/harness.h"
#include "fuzz/mutate.h"
#include "ops/op.h"
#include "runtime/offline_layout.h"
#include "runtime/offline_model.h"
#include "runtime/session.h"

namespace burnish::testing {
namespace {

constexpr int64_t kMostElements = 1 << 14;
constexpr int kMostSteps = 300;

std::string sealed(std::string_view bytes) {
  std::string file(bytes);
  OfflineHeader header;
  if (file.size() < sizeof header) return file;
  std::memcpy(&header, file.data(), sizeof header);
  const auto part = [&](uint64_t start, uint64_t size) {
    return std::string_view(file).substr(std::min<uint64_t>(start, file.size()), size);
  };
  const std::string_view description = part(sizeof header, header.description_size);
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(description.data()),
                                 description.size());
  if (stored::VerifyModelBuffer(verifier)) {
    const uint64_t start = block_start(sizeof header + header.description_size);
    // A checksum may lie over anything else in a mutant, so all are found before any is written.
    std::vector<std::pair<const uint8_t*, uint64_t>> sums;
    for (const stored::Block* block : *stored::GetModel(description.data())->blocks()) {
      const auto* table = reinterpret_cast<const flatbuffers::Table*>(block);
      sums.emplace_back(table->GetAddressOf(stored::Block::VT_CHECKSUM),
                        checksum(part(start + block->offset(), block->size())));
    }
    for (const auto& [place, sum] : sums) {
      if (place) std::memcpy(const_cast<uint8_t*>(place), &sum, sizeof sum);
    }
  }
  header.description_checksum = checksum(description);
  std::memcpy(file.data(), &header, sizeof header);
  return file;
}

OfflineModel open_sealed(std::string_view bytes) {
  OfflineModel model = read_offline_model(scratch().write("model.burnish", sealed(bytes)));
  // So that its choices are followed, wherever it was made.
  model.schedule.machine = machine_key();
  return model;
}

// A loop may rightly run for ever. Those that take their count from an input get a small one.
bool has_only_short_loops(const Graph& graph, bool is_outermost = true) {
  return std::ranges::all_of(graph.nodes, [&](const Node& node) {
    const Tensor* count = graph.constant(node.input(0));
    const bool is_fed = is_outermost && std::ranges::count(graph.inputs, node.input(0)) > 0;
    const bool is_small = count && count->dtype() == DType::kInt64 && count->size() == 1 &&
                          count->values<int64_t>()[0] < 10;
    const auto is_short = [](const Graph& body) { return has_only_short_loops(body, false); };
    return (node.op != "Loop" || is_fed || is_small) && std::ranges::all_of(node.bodies, is_short);
  });
}

void require_small(const Shape& shape) {
  for (const int64_t size : shape) {
    if (size > kMostElements) fail("too large to try");
  }
  if (element_count(shape) > kMostElements) fail("too large to try");
}

std::vector<Tensor> inputs_for(const Graph& graph, int64_t open_size, Random& random) {
  std::vector<Tensor> inputs;
  for (const ValueId id : graph.inputs) {
    const Type& type = graph[id].type;
    Shape shape;
    for (const Dim& size : type.shape.value_or(Dims{2})) {
      shape.push_back(size.is_constant() ? size.value() : open_size);
    }
    require_small(shape);
    inputs.push_back(random.integers(type.dtype, shape, is_float(type.dtype) ? -2 : 0, 2));
  }
  return inputs;
}

Tensor mutate_tensor(const Tensor& tensor, Random& random) {
  const std::string_view bytes(static_cast<const char*>(tensor.data()), tensor.byte_size());
  DType dtype = tensor.dtype();
  Shape shape = tensor.shape();
  const int64_t kind = random.between(0, 7);
  if (kind == 0) dtype = dtype_from_number(random.between(1, 16)).value_or(dtype);
  if (kind == 1) shape.resize(random.between(0, 5), 1);
  if (kind == 2 && !shape.empty())
    shape[random.between(0, tensor.rank() - 1)] = random.between(0, 9);
  require_small(shape);
  Tensor mutant(dtype, shape);
  (kind > 2 ? mutate_numbers(bytes, random) : std::string(bytes))
      .copy(static_cast<char*>(mutant.data()), mutant.byte_size());
  return mutant;
}

Attribute mutate_attribute(Attribute attribute, Random& random) {
  if (auto* integer = std::get_if<int64_t>(&attribute)) *integer = odd_integer(random);
  if (auto* real = std::get_if<float>(&attribute)) *real = odd_float(random);
  if (auto* text = std::get_if<std::string>(&attribute)) *text = mutate_text(*text, random);
  if (auto* tensor = std::get_if<Tensor>(&attribute)) *tensor = mutate_tensor(*tensor, random);
  if (auto* list = std::get_if<Ints>(&attribute)) {
    if (list->empty() || random.chance(0.2)) list->resize(random.between(1, 6), 1);
    (*list)[random.between(0, std::ssize(*list) - 1)] = odd_integer(random);
  }
  return attribute;
}

void mutate_graph(Graph& graph, Random& random) {
  if (graph.nodes.empty() || graph.values.empty()) return;
  const auto any = [&](auto& items) -> auto& {
    return items[random.between(0, std::ssize(items) - 1)];
  };
  Node& node = any(graph.nodes);
  if (!node.bodies.empty() && random.chance(0.7)) return mutate_graph(any(node.bodies), random);

  // All the attributes that each operator has been seen with.
  static std::map<std::string, std::vector<std::pair<std::string, Attribute>>> seen;
  auto& known = seen[node.op];
  for (const auto& [name, value] : node.attributes) {
    if (std::holds_alternative<Tensor>(value)) continue;
    (known.size() < 200 ? known.emplace_back() : any(known)) = {name, value};
  }
  const int64_t kind = random.between(0, 11);
  if (kind == 0) {
    node.op = all_ops()[random.between(0, std::ssize(all_ops()) - 1)]->name;
  } else if (kind == 1) {
    if (node.inputs.empty() || random.chance(0.3))
      node.inputs.resize(random.between(1, 6), kNoValue);
    any(node.inputs) = random.between(kNoValue, std::ssize(graph.values) - 1);
  } else if (kind < 7 && !known.empty()) {
    const auto& [name, value] = any(known);
    node.attributes.set(name, kind == 2 ? value : mutate_attribute(value, random));
  } else if (Value& value = any(graph.values); value.constant) {
    value.constant = mutate_tensor(*value.constant, random);
  } else if (!graph.inputs.empty()) {
    Type& type = graph[any(graph.inputs)].type;
    if (kind == 7) type.dtype = dtype_from_number(random.between(1, 16)).value_or(type.dtype);
    if (kind == 8)
      type.shape = random.chance(0.3) ? std::optional<Dims>() : Dims(random.between(0, 5), 2);
    if (kind > 8 && type.rank() > 0) {
      const int64_t size = odd_integer(random);
      any(*type.shape) = size < 0 ? Dim::symbol("n") : Dim(size);
    }
  }
}

// Makes a choice as the tuner would, but with any numbers.
void mutate_schedule(OfflineModel& model, Random& random) {
  const Program program(model.graph, model.schedule, 1);
  if (!program.decisions().empty() && random.chance(0.4)) {
    const Decision decision = random.pick(program.decisions());
    model.schedule.decisions[decision.key] = random.pick(decision.options);
    return;
  }
  if (program.node_count() == 0) return;
  const Site& site = program.site(random.between(0, program.node_count() - 1));
  const std::vector<const Tactic*> tactics = eligible_tactics(site, model.schedule);
  if (tactics.empty()) return;
  const Tactic& tactic = *random.pick(tactics);
  KernelChoice choice = {std::string(tactic.name), tactic.version};
  for (const Knob& knob : packing_knobs(tactic, site)) {
    choice.packing[std::string(knob.name)] = static_cast<int>(odd_integer(random));
  }
  model.schedule.kernels[kernel_key(site)] = choice;
}

// Packs as this build would, so that the weights are taken, and then damages one node's.
KeptWeights mutate_packed(const OfflineModel& model, Random& random) {
  KeptWeights kept = Program(model.graph, model.schedule, 1).packed_weights();
  for (std::vector<Tensor>& packed : kept.by_node) {
    if (packed.empty() || random.chance(0.5)) continue;
    const int64_t kind = random.between(0, 5);
    Tensor& tensor = packed[random.between(0, std::ssize(packed) - 1)];
    if (kind > 2) tensor = mutate_tensor(tensor, random);
    if (kind == 2) std::swap(tensor, packed.back());
    if (kind < 2) packed.resize(random.between(0, 4), Tensor(DType::kFloat32, {kind}));
    break;
  }
  return kept;
}

}  // namespace

void try_input(std::string_view bytes) {
  OfflineModel model = open_sealed(bytes);
  Session session(
      std::make_shared<Program>(model.graph, model.schedule, 1, active_isa(), nullptr, model.kept));
  if (!has_only_short_loops(model.graph)) return;
  int steps = 0;
  const auto run_if_small = [&](const PlannedStep& planned, const Buffers& buffers) {
    if (++steps > kMostSteps) fail("too long to try");
    for (const Operand& operand : planned.workload.inputs) require_small(operand.shape);
    for (const Operand& operand : planned.workload.outputs) require_small(operand.shape);
    planned.step.run(buffers);
  };
  Random random(1);
  session.run(inputs_for(model.graph, bytes.size() / 64 % 4 + 1, random), run_if_small);
}

std::string mutate_input(std::string_view bytes, Random& random) {
  if (random.chance(0.7)) {
    try {
      OfflineModel model = open_sealed(bytes);
      const int64_t kind = random.between(0, 9);
      if (kind == 0) mutate_schedule(model, random);
      if (kind == 1) model.kept = mutate_packed(model, random);
      if (kind > 1) mutate_graph(model.graph, random);
      write_offline_model(scratch().path("mutant.burnish"), model.graph, model.schedule, {},
                          model.kept);
      return scratch().read("mutant.burnish");
    } catch (const Error&) {
      // Its bytes are mutated instead.
    }
  }
  return random.chance(0.3) ? mutate_bytes(bytes) : mutate_numbers(bytes, random);
}

}  // namespace burnish::testing
