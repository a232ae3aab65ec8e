// LRN, as AlexNet and GoogLeNet have it between their first convolutions.
#include "kernels/simd/local_response.h"

#include "kernels/plain_kernel.h"
#include "kernels/tactics.h"

namespace burnish {
namespace {

bool fits_local_response(const Site& site) { return is_float_op(site, {"cpu.LRN"}); }

Step plan_local_response(const KernelJob& job) {
  const Attributes& attributes = job.attributes();
  const Shape& shape = job.input(0).shape;
  const auto size = attributes.get<int64_t>("size");
  if (size > kMaxResponseSpan - shape.back()) return {};
  const LocalResponse response = {
      .channels = shape.back(),
      .size = size,
      .factor = attributes.get<float>("alpha", 1e-4F) / static_cast<float>(size),
      .bias = attributes.get<float>("bias", 1),
      .power = attributes.get<float>("beta", 0.75F)};
  const int64_t elements = element_count(shape);
  return {[response, respond = local_response_fn(job.site.isa), pixels = elements / shape.back(),
           team = job.team(4 * elements)](const Buffers& buffers) {
    team.for_runs(pixels, [&](Range run) {
      const int64_t first = run.begin * response.channels;
      respond(response, buffers.input(0) + first, buffers.output() + first, run.size());
    });
  }};
}

}  // namespace

const Tactic kLocalResponse =
    plain_tactic<fits_local_response, plan_local_response>("local_response");

}  // namespace burnish
