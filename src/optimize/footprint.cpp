#include "optimize/footprint.h"

#include <map>
#include <set>

#include "ir/walk.h"
#include "runtime/session.h"

namespace burnish {
namespace {

// A stored weight is mapped from the file, and takes no memory once a kernel has packed its own.
int64_t held_weight_bytes(const Program& program) {
  std::set<const void*> stored;
  for_each_graph(program.graph(), [&](const Graph& part) {
    for (const Value& value : part.values) {
      if (value.constant) stored.insert(value.constant->data());
    }
  });
  int64_t bytes = 0;
  std::map<const void*, int64_t> plain;
  for (int node = 0; node < program.node_count(); ++node) {
    const int64_t packed = program.binding(node).packed_bytes;
    bytes += packed;
    const Site& site = program.site(node);
    for (size_t i = 0; i < site.node.inputs.size(); ++i) {
      const Tensor* weights = site.constant(i);
      if (!weights || (packed > 0 && stored.contains(weights->data()))) continue;
      plain[weights->data()] = static_cast<int64_t>(weights->byte_size());
    }
  }
  for (const auto& [data, size] : plain) bytes += size;
  return bytes;
}

}  // namespace

PeakMemory measure_footprint(const std::shared_ptr<const Program>& program, const Tensors& largest,
                             bool for_device) {
  // A new one, since a session that has met several shapes keeps room to spare.
  Session session(program);
  session.run(largest);
  const int64_t weights =
      for_device
          ? held_weight_bytes(Program(program->graph(), program->schedule(), 1, Isa::kBaseline))
          : held_weight_bytes(*program);
  return {weights, static_cast<int64_t>(session.working_bytes())};
}

}  // namespace burnish
