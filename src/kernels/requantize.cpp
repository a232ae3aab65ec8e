// The sums, gates and activations that a quantized model keeps apart from its products.

#include <algorithm>

#include "kernels/narrow_site.h"
#include "kernels/plain_kernel.h"
#include "kernels/tactics.h"

namespace burnish {
namespace {

bool fits_requantize(const Site& site) { return site.node.op == "cpu.Requantize"; }

Step plan_requantize(const KernelJob& job) {
  const int64_t size = element_count(job.output().shape);
  return {
      [size, team = job.team(size), output = NarrowOutput(job.site, size)](const Buffers& buffers) {
        team.for_runs(size, [&](Range run) {
          constexpr int64_t kPiece = 1024;
          float sums[kPiece];
          for (int64_t at = run.begin; at < run.end; at += kPiece) {
            const Range piece = {at, std::min(run.end, at + kPiece)};
            output.functions().bytes_to_floats({.rows = 1,
                                                .columns = piece.size(),
                                                .from = buffers.input<uint8_t>(0) + at,
                                                .to = sums},
                                               levels_at(buffers, kInputScale));
            Ending ending = output.ending(buffers, {0, 1}, piece);
            ending.sums = sums;
            output.functions().end(ending);
          }
        });
      }};
}

bool fits_gated(const Site& site) { return site.node.op == "cpu.GatedQuantize"; }

Step plan_gated(const KernelJob& job) {
  const int64_t size = element_count(job.output().shape);
  const int64_t channels = job.output().shape.back();
  // The rows that one set of gates serves.
  const int64_t area = size / element_count(job.input(1).shape);
  return {[=, team = job.team(size),
           round = endings(job.site.isa).gated_to_bytes](const Buffers& buffers) {
    team.for_runs(size / channels, [&](Range rows) {
      for (int64_t row = rows.begin, end = 0; row < rows.end; row = end) {
        end = std::min(rows.end, round_up(row + 1, area));
        round({end - row, channels, buffers.input(0) + row * channels, channels,
               buffers.output<uint8_t>() + row * channels, channels},
              buffers.input(1) + row / area * channels, levels_at(buffers, 2));
      }
    });
  }};
}

}  // namespace

const Tactic kRequantize = plain_tactic<fits_requantize, plan_requantize>("requantize");
const Tactic kGatedQuantize = plain_tactic<fits_gated, plan_gated>("gated_quantize");

}  // namespace burnish
