// Running the pipeline on each part of an exported model.
#pragma once

#include <optional>
#include <vector>

#include "optimize/exported/export.h"
#include "optimize/stages.h"

namespace burnish {

struct Assembly {
  // In the order of the export's parts.
  std::vector<Model> models;
  // For them all. Converting gives none.
  std::optional<Report> report;
};

// The parts share the budget evenly.
Assembly optimize_by_parts(const Export& exported, const Options& options,
                           Stages stages = Stages::kBoth);
Assembly convert_by_parts(const Export& exported, const Options& options);

}  // namespace burnish
