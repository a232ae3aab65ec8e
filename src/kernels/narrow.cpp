// QuantizeLinear, DequantizeLinear, and casts between float32 and the 16-bit floats.
#include "kernels/simd/narrow.h"

#include "ir/elements.h"
#include "kernels/plain_kernel.h"
#include "kernels/tactics.h"
#include "ops/quantize.h"

namespace burnish {
namespace {

NarrowFn conversion_of(const Site& site) {
  const std::string& op = site.node.op;
  if (op != "Cast" && op != "QuantizeLinear" && op != "DequantizeLinear") return nullptr;
  const DType from = site.input(0).dtype;
  const DType to = site.output(0).dtype;
  if ((is_float(from) && is_float(to)) != (op == "Cast")) return nullptr;
  if (op != "Cast") {
    const auto precision = site.attributes().get<int64_t>("precision", 0);
    const bool divides_floats =
        precision == 0 || precision == static_cast<int64_t>(DType::kFloat32);
    if (site.input(1).dtype != DType::kFloat32 || !divides_floats) return nullptr;
  }
  if (from == DType::kFloat32) return narrow_fn(site.isa, to);
  return to == DType::kFloat32 ? widen_fn(site.isa, from) : nullptr;
}

bool fits_narrow(const Site& site) { return conversion_of(site) != nullptr; }

float zero_point(const Buffers& buffers, DType dtype, int64_t index) {
  if (!buffers.input(2)) return 0;
  return visit_dtype(dtype,
                     [&]<class T>(T) { return static_cast<float>(buffers.input<T>(2)[index]); });
}

Step plan_narrow(const KernelJob& job) {
  const Shape& shape = job.input(0).shape;
  const ScaleLayout layout(job.attributes(), shape,
                           job.op() == "Cast" ? Shape() : job.input(1).shape);
  if (layout.block > 0) return {};
  const int64_t size = element_count(shape);
  const DType from = job.input(0).dtype;
  const DType to = job.output().dtype;
  const DType narrow = from == DType::kFloat32 ? to : from;
  return {[=, team = job.team(size), convert = conversion_of(job.site)](const Buffers& buffers) {
    team.for_runs(size, [&](Range run) {
      // As far as one scale holds.
      for (int64_t at = run.begin, end = 0; at < run.end; at = end) {
        end = std::min(run.end, round_up(at + 1, layout.inner));
        const int64_t index = layout.index_for(at);
        convert(buffers.input<std::byte>(0) + at * size_of(from),
                buffers.output<std::byte>() + at * size_of(to), end - at,
                buffers.input(1) ? buffers.input(1)[index] : 1, zero_point(buffers, narrow, index));
      }
    });
  }};
}

}  // namespace

const Tactic kNarrow = plain_tactic<fits_narrow, plan_narrow>("narrow");

}  // namespace burnish
