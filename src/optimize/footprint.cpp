#include "optimize/footprint.h"

#include <set>

#include "base/format.h"
#include "ir/walk.h"
#include "runtime/offline_layout.h"
#include "runtime/session.h"

namespace burnish {

PeakMemory FootprintMeter::measure(const std::shared_ptr<const Program>& program,
                                   const Tensors& largest) {
  // A new one, since a session that has met several shapes keeps room to spare.
  Session session(program);
  session.run(largest);
  return {held_weight_bytes(*program), static_cast<int64_t>(session.working_bytes())};
}

// A stored weight is mapped from the file, and takes no memory once a kernel has packed its own.
int64_t FootprintMeter::held_weight_bytes(const Program& program) {
  std::set<const void*> stored;
  for_each_graph(program.graph(), [&](const Graph& part) {
    for (const Value& value : part.values) {
      if (value.constant) stored.insert(value.constant->data());
    }
  });
  int64_t bytes = 0;
  std::map<const void*, int64_t> plain;
  for (int node = 0; node < program.node_count(); ++node) {
    const Site& site = program.site(node);
    const int64_t packed = for_device_ ? packed_on_device(site, program.schedule())
                                       : program.binding(node).packed_bytes;
    bytes += packed;
    for (size_t i = 0; i < site.node.inputs.size(); ++i) {
      const Tensor* weights = site.constant(i);
      if (!weights || (packed > 0 && stored.contains(weights->data()))) continue;
      plain[weights->data()] = static_cast<int64_t>(weights->byte_size());
    }
  }
  for (const auto& [data, size] : plain) bytes += size;
  return bytes;
}

int64_t FootprintMeter::packed_on_device(const Site& here, const Schedule& schedule) {
  const Site site = {here.graph, here.node, Isa::kBaseline};
  Binding binding = choose_binding(site, schedule, /*tuned_here=*/false);
  if (!binding.tactic) return 0;
  std::string key = cat("{} {}", kernel_key(site), binding.tactic->name);
  // Integers are packed as bytes or as shorts, according to their values.
  for (size_t i = 0; i < site.node.inputs.size(); ++i) {
    const Tensor* weights = site.constant(i);
    if (!weights || size_of(weights->dtype()) > 1) continue;
    key += cat(" {}", checksum({static_cast<const char*>(weights->data()), weights->byte_size()}));
  }
  if (!device_bytes_.contains(key)) {
    prepare_kernel(binding, site, {}, nullptr);
    device_bytes_[key] = binding.packed_bytes;
  }
  return device_bytes_[key];
}

}  // namespace burnish
