// The offline model: one file that holds a graph, its schedule and its weights. The format is
// described in docs/offline-model.md.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/file.h"
#include "burnish/model.h"
#include "ir/graph.h"
#include "lower/schedule.h"
#include "runtime/kept_weights.h"

namespace burnish {

// The version that this release writes. It reads that and every earlier one.
constexpr uint32_t kOfflineFormatVersion = 1;

struct OfflineModel {
  // Checked, with types inferred. Its constants point into `file`, which they keep alive.
  Graph graph;
  Schedule schedule;
  // The release of Burnish that wrote the file.
  std::string writer;
  std::shared_ptr<const MappedFile> file;
  Metadata metadata;
  KeptWeights kept;
};

// Whether a file that starts with `bytes` is meant to be an offline model, whole or not.
bool is_offline_model(std::string_view bytes);

// Trusts nothing in the file. Errors start with the path.
OfflineModel read_offline_model(const std::string& path);

// The file appears whole or not at all. It may be the one that `graph` was read from.
void write_offline_model(const std::string& path, const Graph& graph, const Schedule& schedule,
                         const Metadata& metadata = {}, const KeptWeights& kept = {});

}  // namespace burnish
