// The tensors that layers read, what calibration saw of them, and how they are rounded to bytes.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "precision/covariance.h"
#include "precision/job.h"
#include "precision/layers.h"
#include "precision/ranges.h"

namespace burnish {

struct Feed {
  int graph = 0;
  ValueId value = kNoValue;
  int axis = 1;  // That of the channels: 1, or -1 for the last.
  // The layers that read it, by their indices.
  std::vector<size_t> readers;
  // Absent inside a body, and if the data is too unlike the real thing to tell.
  std::optional<Distribution> seen;
  bool overflows = false;

  // Without one, each vector is rounded by its own range as the model runs.
  std::optional<Grid> grid;
  // If not empty, each channel is divided by one of these on its way to being rounded.
  std::vector<float> divisors;
};

// Of the layers that could compute in int8.
std::vector<Feed> find_feeds(std::span<const Layer> layers);

// For each layer, or null. Layers that see one feed through the same window share theirs.
using Covariances = std::vector<std::shared_ptr<Covariance>>;

// Runs `graph` on all the job's calibration data.
Covariances observe_feeds(const Graph& graph, std::span<const Layer> layers, std::span<Feed> feeds,
                          const PrecisionJob& job);

}  // namespace burnish
