// Opening a model, whichever kind it is.
#pragma once

#include <memory>
#include <string>

#include "burnish/optimize.h"
#include "formats/imported.h"
#include "ir/graph.h"
#include "lower/schedule.h"

namespace burnish {

// All that a Program is made from. Copies are cheap, since they share the weights.
struct Recipe {
  Graph graph;
  Schedule schedule;
};

class Export;

struct OpenedSource {
  ModelInfo info;
  // Empty if anything is unsupported. Its weights may be views of the source.
  Recipe recipe;
  ImportNotes notes;
  Metadata metadata;
  // Set if it is a part of a PyTorch model. Its weights are then views of files of our own.
  std::shared_ptr<const Export> exported;
  size_t part = 0;

  bool is_offline() const { return info.format == "burnish"; }
};

// Cut at the options' inputs and outputs. Throws if anything is unsupported.
OpenedSource open_source(const Source& source, const Options& options = {});

bool is_offline_file(const std::string& path);

}  // namespace burnish
