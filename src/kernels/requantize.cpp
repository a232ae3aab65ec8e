// The sums and activations that a quantized model keeps apart from its products.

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

}  // namespace

const Tactic kRequantize = plain_tactic<fits_requantize, plan_requantize>("requantize");

}  // namespace burnish
