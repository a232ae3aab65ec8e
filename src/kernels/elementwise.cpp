// Float operators that work on each element by itself.
#include <limits>
#include <optional>
#include <utility>

#include "ir/elements.h"
#include "kernels/nest.h"
#include "kernels/plain_kernel.h"
#include "kernels/simd/activation.h"
#include "kernels/simd/arithmetic.h"
#include "kernels/tactics.h"

namespace burnish {
namespace {

// Of a polynomial and a division, against a copy.
constexpr int64_t kTranscendentalCost = 4;

// A step that calls body(buffers, elements) for runs of whole cache lines.
template <class Body>
Step flat_step(const KernelJob& job, int64_t cost, Body body) {
  constexpr int64_t kLine = 16;
  const int64_t size = element_count(job.output().shape);
  return {[body, size, team = job.team(size * cost)](const Buffers& buffers) {
    team.for_runs(ceil_div(size, kLine), [&](Range lines) {
      body(buffers, Range{lines.begin * kLine, std::min(lines.end * kLine, size)});
    });
  }};
}

void activate_run(ActivateFn activate, const Activation& activation, const Buffers& buffers,
                  Range run) {
  activate(activation, buffers.input(0) + run.begin, buffers.output() + run.begin, 1, run.size(),
           run.size());
}

bool fits_activation(const Site& site) {
  return (site.node.op == "Clip" || Activation::of(site.graph, site.node)) &&
         site.input(0).dtype == DType::kFloat32;
}

Step plan_clip_to_inputs(const KernelJob& job) {
  const ActivateFn clip = activate_fn(job.site.isa, Activation::kClip);
  return flat_step(job, 1, [clip](const Buffers& buffers, Range run) {
    constexpr float kInfinity = std::numeric_limits<float>::infinity();
    const float low = buffers.input(1) ? *buffers.input(1) : -kInfinity;
    const float high = buffers.input(2) ? *buffers.input(2) : kInfinity;
    activate_run(clip, {Activation::kClip, low, high}, buffers, run);
  });
}

Step plan_activation(const KernelJob& job) {
  const std::optional<Activation> activation = Activation::of(job.site.graph, job.site.node);
  if (!activation) return plan_clip_to_inputs(job);
  const ActivateFn activate = activate_fn(job.site.isa, activation->kind);
  const int64_t cost = activation->kind >= Activation::kSigmoid ? kTranscendentalCost : 1;
  return flat_step(job, cost, [activate, activation](const Buffers& buffers, Range run) {
    activate_run(activate, *activation, buffers, run);
  });
}

constexpr std::pair<std::string_view, Unary> kUnaryOps[] = {
    {"Abs", Unary::kAbs},           {"Neg", Unary::kNeg},     {"Reciprocal", Unary::kReciprocal},
    {"Sqrt", Unary::kSqrt},         {"Exp", Unary::kExp},     {"Erf", Unary::kErf},
    {"Log", Unary::kLog},           {"Sin", Unary::kSin},     {"Cos", Unary::kCos},
    {"Softplus", Unary::kSoftplus}, {"Atan", Unary::kAtan},   {"Floor", Unary::kFloor},
    {"Ceil", Unary::kCeil},         {"Round", Unary::kRound},
};

constexpr std::pair<double, Unary> kPowers[] = {
    {-1, Unary::kReciprocal}, {0.5, Unary::kHalfPower}, {1, Unary::kIdentity},
    {2, Unary::kSquare},      {3, Unary::kCube},
};

std::optional<Unary> unary_of(const Site& site) {
  if (site.node.op != "Pow") return look_up(kUnaryOps, site.node.op);
  const Tensor* exponent = site.constant(1);
  if (!exponent || exponent->size() != 1) return std::nullopt;
  return look_up(kPowers, to_doubles(*exponent)[0]);
}

bool fits_unary(const Site& site) {
  return unary_of(site) && site.input(0).dtype == DType::kFloat32;
}

Step plan_unary(const KernelJob& job) {
  const Unary function = *unary_of(job.site);
  const bool transcendental = function >= Unary::kExp && function <= Unary::kSoftplus;
  const int64_t cost = transcendental ? kTranscendentalCost : 1;
  const UnaryFn apply = unary_fn(job.site.isa, function);
  return flat_step(job, cost, [apply](const Buffers& buffers, Range run) {
    apply(buffers.input(0) + run.begin, buffers.output() + run.begin, run.size());
  });
}

constexpr std::pair<std::string_view, Binary> kBinaryOps[] = {
    {"Add", Binary::kAdd}, {"Sub", Binary::kSub}, {"Mul", Binary::kMul},     {"Div", Binary::kDiv},
    {"Min", Binary::kMin}, {"Max", Binary::kMax}, {"PRelu", Binary::kPRelu},
};

bool fits_binary(const Site& site) {
  return look_up(kBinaryOps, site.node.op) && site.node.inputs.size() == 2 &&
         site.input(0).dtype == DType::kFloat32;
}

Step plan_binary(const KernelJob& job) {
  const Nest nest = Nest::broadcasting(job.workload);
  const Nest::Offsets& steps = nest.columns().strides;
  const Repeated repeated = steps[1] == 0   ? Repeated::kFirst
                            : steps[2] == 0 ? Repeated::kSecond
                                            : Repeated::kNeither;
  const BinaryFn apply = binary_fn(job.site.isa, *look_up(kBinaryOps, job.op()), repeated);
  return {[nest, apply, team = job.team(nest.size())](const Buffers& buffers) {
    parallel_for(team.tasks, team.threads, [&](int64_t task, int) {
      nest.for_each_block(team.tasks, task, [&](const Nest::Block& block) {
        apply({.a = buffers.input(0) + block.start[1],
               .b = buffers.input(1) + block.start[2],
               .to = buffers.output() + block.start[0],
               .rows = block.rows,
               .columns = block.columns,
               .a_stride = nest.rows().strides[1],
               .b_stride = nest.rows().strides[2]});
      });
    });
  }};
}

}  // namespace

const Tactic kActivation = plain_tactic<fits_activation, plan_activation>("activation");
const Tactic kUnary = plain_tactic<fits_unary, plan_unary>("unary");
const Tactic kBinary = plain_tactic<fits_binary, plan_binary>("binary");

}  // namespace burnish
