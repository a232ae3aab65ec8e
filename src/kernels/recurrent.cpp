// LSTM, GRU and RNN. What the inputs add to the gates is one product over all steps and both
// directions. Then each direction and each part of the batch walks through time by itself.
#include "ops/recurrent.h"

#include <algorithm>
#include <cmath>

#include "base/memory.h"
#include "base/thread_pool.h"
#include "kernels/gemm.h"
#include "kernels/packed_weights.h"
#include "kernels/simd/cells.h"
#include "kernels/tactics.h"

namespace burnish {
namespace {

using enum Recurrence::Input;

// The packed weights, as one block: those for the inputs, each direction's for its state, and the
// biases of both products.
struct Weights {
  Weights(const Site& site, const Recurrence& net)
      : directions(net.directions),
        hidden(site.input(kR).static_shape().value()[2]),
        width(net.gates() * hidden),
        resets_first(net.cell == Recurrence::kGru && !net.linear_before_reset),
        input(layout(site.isa, site.input(kW).static_shape().value()[2], directions * width)),
        state(layout(site.isa, hidden, resets_first ? 2 * hidden : width)),
        candidate(layout(site.isa, hidden, hidden)) {}

  static Panels layout(Isa isa, int64_t depth, int64_t columns) {
    return {isa, Panels::knob(isa, columns).preferred, depth, columns};
  }

  int64_t state_at(int64_t direction) const {
    return input.size() + direction * (state.size() + (resets_first ? candidate.size() : 0));
  }
  int64_t candidate_at(int64_t direction) const { return state_at(direction) + state.size(); }
  int64_t input_bias_at() const { return state_at(directions); }
  int64_t state_bias_at(int64_t direction) const {
    return input_bias_at() + (directions + direction) * width;
  }
  int64_t size() const { return round_up(state_bias_at(directions), 16); }

  void pack(const float* w, const float* r, const float* bias, float* to) const {
    input.pack({w, 1, input.depth()}, to);
    std::fill(to + input_bias_at(), to + size(), 0);
    for (int64_t direction = 0; direction < directions; ++direction) {
      const float* own = r + direction * width * hidden;
      state.pack({own, 1, hidden}, to + state_at(direction));
      if (resets_first)
        candidate.pack({own + 2 * hidden * hidden, 1, hidden}, to + candidate_at(direction));
      if (!bias) continue;
      std::copy_n(bias + 2 * direction * width, width, to + input_bias_at() + direction * width);
      std::copy_n(bias + (2 * direction + 1) * width, width, to + state_bias_at(direction));
    }
  }

  int64_t directions;
  int64_t hidden;
  int64_t width;  // Of one direction's gates.
  // Such a GRU's third gate waits for the other two, so it is a product of its own.
  bool resets_first;
  Panels input;
  Panels state;
  Panels candidate;
};

CellFunction cell_function(const Recurrence& net) {
  if (net.cell == Recurrence::kRnn) return CellFunction::kRnn;
  if (net.cell == Recurrence::kLstm) return CellFunction::kLstm;
  return net.linear_before_reset ? CellFunction::kGruLinearBeforeReset : CellFunction::kGruUpdate;
}

class RecurrentStep {
 public:
  // Without `packed`, the weights are inputs and each run packs them.
  RecurrentStep(const Recurrence& net, const Weights& weights, const float* packed,
                const Workload& workload, const Params& params)
      : net_(&net),
        weights_(weights),
        packed_(packed),
        steps_(workload.inputs[kX].shape[0]),
        batch_(workload.inputs[kX].shape[1]),
        input_gemm_(weights.input, params),
        state_gemm_(Gemm::with_defaults(weights.state)),
        candidate_gemm_(Gemm::with_defaults(weights.candidate)),
        grid_(input_gemm_, 1, steps_ * batch_, workload.threads, params),
        cell_(cell_fn(weights.input.isa(), cell_function(net))),
        reset_(cell_fn(weights.input.isa(), CellFunction::kGruReset)) {
    // A step is never much quicker than this, however few its weights.
    constexpr double kLeastWork = 2000;
    const double step_work = std::max(
        kLeastWork, static_cast<double>(weights.state.size() * std::max<int64_t>(batch_, 4)));
    threads_ = threads_for_product(step_work * static_cast<double>(steps_ * net.directions),
                                   workload.threads);
    parts_ = std::clamp<int64_t>(threads_ / net.directions, 1, ceil_div(batch_, 4));
    // Threads that are left over share each step's product.
    const auto helpers =
        static_cast<int>(std::max<int64_t>(threads_ / (parts_ * net.directions), 1));
    step_threads_ = threads_for_product(step_work / 2, helpers);
  }

  size_t scratch_bytes() const {
    return (sums_at() + steps_ * batch_ * weights_.input.columns()) * sizeof(float);
  }

  void operator()(const Buffers& buffers) const {
    if (const auto* lengths = buffers.input<int32_t>(kLengths)) {
      for (const int32_t length : std::span(lengths, batch_)) check_sequence_length(length, steps_);
    }
    auto* scratch = reinterpret_cast<float*>(buffers.scratch);
    if (!packed_)
      weights_.pack(buffers.input(kW), buffers.input(kR), buffers.input(kBias), scratch);
    const float* packed = packed_ ? packed_ : scratch;
    const GemmOperands operands = {.a = buffers.input(kX),
                                   .a_stride = weights_.input.depth(),
                                   .b = packed,
                                   .c = scratch + sums_at(),
                                   .c_stride = weights_.input.columns(),
                                   .bias = packed + weights_.input_bias_at()};
    parallel_for(grid_.size(), grid_.threads(), [&](int64_t index, int) {
      const GemmGrid::Task task = grid_[index];
      input_gemm_.run(operands, task.rows, task.panels);
    });
    parallel_for(weights_.directions * parts_, threads_, [&](int64_t index, int) {
      const Range items = share(batch_, parts_, index % parts_);
      float* own = scratch + chain_at(index);
      const int64_t states = items.size() * weights_.hidden;
      walk({buffers, packed, index / parts_, items, own, own + states, own + 2 * states});
    });
  }

 private:
  // Some sequences of the batch in one direction, and their working memory.
  struct Chain {
    const Buffers& buffers;
    const float* packed;
    int64_t direction;
    Range items;
    float* h;
    float* c;
    float* gates;
  };

  // The scratch holds the weights if need be, the chains, and then the inputs' share of the gates.
  int64_t chain_at(int64_t index) const {
    const int64_t each = ceil_div(batch_, parts_) * (2 * weights_.hidden + weights_.width);
    return (packed_ ? 0 : weights_.size()) + index * round_up(each, 32);
  }
  int64_t sums_at() const { return chain_at(weights_.directions * parts_); }

  void walk(const Chain& chain) const {
    const Buffers& buffers = chain.buffers;
    const int64_t hidden = weights_.hidden;
    const int64_t first = (chain.direction * batch_ + chain.items.begin) * hidden;
    const int64_t size = chain.items.size() * hidden;
    const auto* lengths = buffers.input<int32_t>(kLengths);
    std::fill_n(chain.h, 2 * size, 0);
    for (int64_t item = chain.items.begin, at = 0; item < chain.items.end; ++item, at += hidden) {
      if (lengths && lengths[item] == 0) continue;
      if (const float* h = buffers.input(kInitialH))
        std::copy_n(h + first + at, hidden, chain.h + at);
      if (const float* c = buffers.input(kInitialC))
        std::copy_n(c + first + at, hidden, chain.c + at);
    }
    for (int64_t done = 0; done < steps_; ++done) {
      const int64_t time = net_->runs_backwards(chain.direction) ? steps_ - 1 - done : done;
      step(chain, time, buffers.output() + time * weights_.directions * batch_ * hidden + first);
    }
    for (size_t i = 1; i < buffers.outputs.size(); ++i) {
      if (float* last = buffers.output(i))
        std::copy_n(i == 1 ? chain.h : chain.c, size, last + first);
    }
  }

  void step(const Chain& chain, int64_t time, float* y) const {
    const int64_t hidden = weights_.hidden;
    const int64_t stride = weights_.input.columns();
    const float* sums = reinterpret_cast<float*>(chain.buffers.scratch) + sums_at() +
                        (time * batch_ + chain.items.begin) * stride +
                        chain.direction * weights_.width;
    const auto cell = [&](int64_t i) {
      return CellStep{sums + i * stride, chain.gates + i * weights_.width, chain.h + i * hidden,
                      chain.c + i * hidden, hidden};
    };
    multiply(chain, state_gemm_, chain.h, weights_.state_at(chain.direction), 0);
    if (weights_.resets_first) {
      for (int64_t i = 0; i < chain.items.size(); ++i) reset_(cell(i));
      multiply(chain, candidate_gemm_, chain.c, weights_.candidate_at(chain.direction), 2 * hidden);
    }
    const auto* lengths = chain.buffers.input<int32_t>(kLengths);
    for (int64_t i = 0; i < chain.items.size(); ++i) {
      if (lengths && time >= lengths[chain.items.begin + i]) {
        std::fill_n(y + i * hidden, hidden, 0);
        continue;
      }
      cell_(cell(i));
      std::copy_n(chain.h + i * hidden, hidden, y + i * hidden);
    }
  }

  // Fills the gates from `column` on.
  void multiply(const Chain& chain, const Gemm& gemm, const float* states, int64_t weights_at,
                int64_t column) const {
    const GemmOperands operands = {
        .a = states,
        .a_stride = weights_.hidden,
        .b = chain.packed + weights_at,
        .c = chain.gates + column,
        .c_stride = weights_.width,
        .bias = chain.packed + weights_.state_bias_at(chain.direction) + column};
    const int64_t panels = gemm.panels().count();
    const int64_t shares = std::min<int64_t>(step_threads_, panels);
    parallel_for(shares, step_threads_, [&](int64_t index, int) {
      gemm.run(operands, {0, chain.items.size()}, share(panels, shares, index));
    });
  }

  const Recurrence* net_;
  Weights weights_;
  const float* packed_;
  int64_t steps_;
  int64_t batch_;
  Gemm input_gemm_;
  Gemm state_gemm_;
  Gemm candidate_gemm_;
  GemmGrid grid_;
  CellFn cell_;
  CellFn reset_;
  int threads_ = 1;
  int64_t parts_ = 1;  // Of the batch.
  int step_threads_ = 1;
};

class Recurrent : public Kernel {
 public:
  static Fit fit(const Site& site) {
    const Node& node = site.node;
    if (!is_recurrent(node.op) || site.input(kX).dtype != DType::kFloat32) return Fit::kNo;
    const Recurrence net(node);
    const std::optional<Shape> w = site.input(kW).static_shape();
    const bool plain = net.has_default_functions && std::isinf(net.clip) && !net.input_forget &&
                       !node.has_input(kPeepholes);
    const bool sized = w && element_count(*w) > 0 && site.input(kR).static_shape();
    return plain && sized && node.outputs[0] != kNoValue ? Fit::kGood : Fit::kNo;
  }

  Recurrent(const Site& site, const Params& /*packing*/) : net_(site.node), weights_(site, net_) {
    const auto elements = [&](size_t index) {
      return site.constant(index) ? site.constant(index)->values<float>().data() : nullptr;
    };
    if (!elements(kW) || !elements(kR) || (site.node.has_input(kBias) && !elements(kBias))) return;
    packed_ = pack_weights(weights_.size(), [&](float* to) {
      weights_.pack(elements(kW), elements(kR), elements(kBias), to);
    });
  }

  std::vector<Knob> knobs(const Workload& workload) const override {
    const Shape& x = workload.inputs[kX].shape;
    return GemmGrid::knobs(weights_.input, x[0] * x[1]);
  }

  Step plan(const Workload& workload, const Params& params) const override {
    const RecurrentStep step(net_, weights_, packed_.get(), workload, params);
    return {step, step.scratch_bytes()};
  }

 private:
  Recurrence net_;
  Weights weights_;
  std::shared_ptr<const float> packed_;
};

}  // namespace

const Tactic kRecurrent = {
    .name = "recurrent", .fit = Recurrent::fit, .prepare = make_kernel<Recurrent>};

}  // namespace burnish
