#include "kernels/gemm_cost.h"

#include <algorithm>

#include "kernels/gemm.h"

namespace burnish {
namespace {

// Round figures that hold for most recent cores.
constexpr double kPipes = 2;                // For multiply-adds, and as many for loads.
constexpr double kLatency = 4;              // Of a multiply-add.
constexpr double kTileOverhead = 30;        // To start a tile, and to store it.
constexpr double kNearFloatsPerCycle = 16;  // From L2.
constexpr double kFarFloatsPerCycle = 4;    // From beyond it.

// Each step of depth waits for its multiply-adds, for its loads, or for the step before it.
double tile_cycles(double rows, double vectors, double depth) {
  return kTileOverhead +
         depth * std::max({rows * vectors / kPipes, (rows + vectors) / kPipes, kLatency});
}

double task_cycles(const Gemm& gemm, const GemmGrid::Task& task, int64_t depth_blocks) {
  const Panels& panels = gemm.panels();
  const double rows = task.rows.size();
  const double tiles = ceil_div(task.rows.size(), gemm.tile_rows());
  const double depth = 1.0 * panels.depth() / depth_blocks;
  const double a_floats = rows * depth;
  const double panel_floats = panels.width() * depth;
  const double count = task.panels.size();

  // A task fetches its operands once. It then reads A again for each panel, and a panel for each
  // tile, which costs more the further out they have been pushed.
  const auto cycles_again = [](double floats) {
    const double bytes = floats * sizeof(float);
    if (bytes <= this_cpu().l1_bytes / 2.0) return 0.0;
    return floats / (bytes <= this_cpu().l2_bytes / 2.0 ? kNearFloatsPerCycle : kFarFloatsPerCycle);
  };
  const double traffic = (a_floats + count * panel_floats) / kFarFloatsPerCycle +
                         (count - 1) * cycles_again(a_floats) +
                         count * (tiles - 1) * cycles_again(panel_floats);
  // Most of the traffic hides behind the arithmetic.
  constexpr double kExposed = 0.25;
  const double arithmetic = count * tiles * tile_cycles(rows / tiles, panels.vectors(), depth);
  return depth_blocks * (arithmetic + kExposed * traffic);
}

}  // namespace

double estimate_product(const Panels& panels, int64_t batches, int64_t rows, int threads,
                        const Params& params) {
  const Gemm gemm(panels, params);
  const GemmGrid grid(gemm, batches, rows, threads, params);
  const int64_t depth_blocks = ceil_div(panels.depth(), params.at("depth_block"));
  // The last task is the largest, and the busiest thread has this many.
  return ceil_div(grid.size(), grid.threads()) *
         task_cycles(gemm, grid[grid.size() - 1], depth_blocks);
}

}  // namespace burnish
