#include "optimize/needs.h"

#include <algorithm>
#include <set>

#include "base/cpu.h"
#include "base/error.h"
#include "ir/weights.h"
#include "ops/infer.h"
#include "optimize/source.h"
#include "optimize/words.h"

namespace burnish {
namespace {

// Rewritten weights, Winograd's larger ones and the tuner's other packings come on top of the
// least.
constexpr int64_t kComfort = 3;

// 0 where the size is open. A double, since nothing has checked that such a tensor can exist.
double bytes_of(const Type& type) {
  auto bytes = static_cast<double>(size_of(type.dtype));
  for (const int64_t size : type.static_shape().value_or(Shape{0})) {
    bytes *= static_cast<double>(size);
  }
  return bytes;
}

// Each build has its own copy of these, in the order in which its kernels read them.
double packed_bytes(const Graph& graph) {
  std::set<ValueId> weights;
  for (const Node& node : graph.nodes) {
    const bool packs = node.op == "Conv" || node.op == "MatMul" || node.op == "Gemm";
    if (packs && graph.constant(node.input(1))) weights.insert(node.input(1));
  }
  double bytes = 0;
  for (const ValueId id : weights) bytes += bytes_of(graph[id].type);
  return bytes;
}

// However memory is reused, a run holds its inputs and its largest tensor.
double activation_bytes(Graph graph, const StatedShapes& shapes) {
  for (size_t i = 0; i < shapes.size(); ++i) {
    if (!shapes[i]) continue;
    Shape shape = *shapes[i];
    std::ranges::replace(shape, kOpenSize, int64_t{1});
    graph[graph.inputs[i]].type.shape = to_dims(shape);
  }
  try {
    if (!shapes.empty()) infer_types(graph);
  } catch (const Error&) {
    // Running the model will say what is wrong with these shapes.
  }
  double bytes = 0;
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.outputs) {
      if (id != kNoValue) bytes = std::max(bytes, bytes_of(graph[id].type));
    }
  }
  for (const ValueId id : graph.inputs) bytes += bytes_of(graph[id].type);
  return bytes;
}

}  // namespace

int64_t memory_needed(const Graph& graph, int builds, std::span<const TuningPoint> points) {
  constexpr double kBeyondAnyMachine = 1e18;
  double activations = 0;
  for (const TuningPoint& point : points) {
    activations = std::max(activations, activation_bytes(graph, point.shapes));
  }
  const double bytes =
      static_cast<double>(weight_bytes(graph)) + builds * packed_bytes(graph) + activations;
  return static_cast<int64_t>(std::min(bytes, kBeyondAnyMachine));
}

void check_memory(int64_t needed, const std::optional<Room>& room, Progress& progress) {
  if (!room || room->bytes / kComfort >= needed) return;
  const std::string left = cat("{} leaves {}", room->limit, byte_count(room->bytes));
  if (room->bytes < needed) {
    fail(
        "memory is short: this job needs at least {}, but {}; free some, state smaller shapes or "
        "use a larger machine",
        byte_count(needed), left);
  }
  progress.warn(cat("memory may run short: this job needs from {} to about {}, and {}",
                    byte_count(needed), byte_count(needed * kComfort), left));
}

void check_disk(const std::string& path, int64_t bytes) {
  const std::optional<Room> room = disk_room(path.substr(0, path.rfind('/') + 1) + ".");
  if (!room || room->bytes >= bytes) return;
  fail("{}: disk space is short: it needs about {}, but {} leaves {}; free some or write elsewhere",
       path, byte_count(bytes), room->limit, byte_count(room->bytes));
}

void check_cores(int threads, Progress& progress) {
  if (threads <= usable_cores()) return;
  progress.warn(
      cat("cores are short: {} threads were asked for, but this process may use only {}, "
          "so the model is tuned for that many",
          threads, count_of(usable_cores(), "core")));
}

}  // namespace burnish
