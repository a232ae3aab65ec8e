// Attention in one step. Each task packs one head's keys and values, and takes a few queries at a
// time through scores, softmax and the weighted sum, so the scores never leave the cache. The
// few queries of a decoder's step would not repay the packing, and read the heads where they lie.

#include <algorithm>
#include <cmath>

#include "base/format.h"
#include "base/thread_pool.h"
#include "ir/elements.h"
#include "kernels/gemm.h"
#include "kernels/simd/matvec.h"
#include "kernels/simd/softmax.h"
#include "kernels/tactics.h"
#include "ops/axes.h"

namespace burnish {
namespace {

// An operand seen as [batch, head, position, feature], in whatever order it is stored.
struct HeadView {
  HeadView(const Shape& stored, const Attributes& attributes, char name) {
    const Ints stored_strides = strides_of(stored);
    for (const int64_t axis : attributes.get<Ints>(cat("{}_perm", name))) {
      shape.push_back(stored[axis]);
      strides.push_back(stored_strides[axis]);
    }
    const auto heads = attributes.get<Ints>(cat("{}_heads", name), {0, shape[1]});
    shape[1] = heads[1] - heads[0];
    offset = heads[0] * strides[1];
  }

  Shape shape;
  Ints strides;
  int64_t offset = 0;
};

Gemm default_gemm(Isa isa, int64_t depth, int64_t columns) {
  return Gemm::with_defaults({isa, Panels::knob(isa, columns).preferred, depth, columns});
}

class AttentionStep {
 public:
  AttentionStep(const Site& site, const Workload& workload, const Params& params)
      : q_(workload.inputs[0].shape, site.attributes(), 'q'),
        k_(workload.inputs[1].shape, site.attributes(), 'k'),
        v_(workload.inputs[2].shape, site.attributes(), 'v'),
        heads_(q_.shape[1]),
        queries_(q_.shape[2]),
        keys_(k_.shape[2]),
        scores_(default_gemm(site.isa, q_.shape[3], keys_)),
        sums_(default_gemm(site.isa, keys_, v_.shape[3])),
        matvec_(&matvec(site.isa)),
        packs_(queries_ > kFewQueries || k_.strides[3] != 1 || v_.strides[3] != 1),
        softmax_(softmax_fn(site.isa)),
        scale_(site.attributes().get<float>("scale")),
        zero_masked_rows_(site.attributes().get<int64_t>("zero_masked_rows", 0)),
        block_(std::min<int64_t>(params.at("query_block"), queries_)),
        row_stride_(round_up(keys_, 16)) {
    if (site.node.has_input(3)) {
      mask_strides_ =
          broadcast_strides(workload.inputs[3].shape, {q_.shape[0], heads_, queries_, keys_});
    }
    const int64_t all_heads = q_.shape[0] * heads_;
    // Keys and values come from memory, so even a single query counts as several.
    const double work = 1.0 * all_heads * std::max(queries_, kFewQueries) * packed_size();
    threads_ = threads_for_product(work, workload.threads);
    // Cutting a head packs it again, so that is done only to even out a few heads.
    const auto longest_thread = [&](int64_t parts) {
      return ceil_div(all_heads * parts, threads_) *
             (kPackingAsQueries + ceil_div(queries_, parts));
    };
    const int64_t most = all_heads >= 4 * threads_ ? 1 : std::min<int64_t>(threads_, queries_);
    for (int64_t parts = 2; parts <= most; ++parts) {
      if (longest_thread(parts) < longest_thread(parts_)) parts_ = parts;
    }
  }

  // The tiles and the softmax read their rows contiguously.
  bool is_possible() const {
    return (q_.strides[3] == 1 || q_.shape[3] == 1) &&
           (mask_strides_.empty() || mask_strides_[3] == 1 || keys_ == 1);
  }

  size_t scratch_bytes() const { return threads_ * thread_scratch() * sizeof(float); }

  void operator()(const Buffers& buffers) const {
    parallel_for(q_.shape[0] * heads_ * parts_, threads_, [&](int64_t index, int thread) {
      float* scratch = reinterpret_cast<float*>(buffers.scratch) + thread * thread_scratch();
      const int64_t head = index / parts_;
      const Head operands = locate(buffers, head / heads_, head % heads_);
      const Range queries = share(queries_, parts_, index % parts_);
      packs_ ? attend_packed(operands, queries, scratch)
             : attend_in_place(operands, queries, scratch);
    });
  }

 private:
  static constexpr int64_t kFewQueries = 4;
  static constexpr int64_t kPackingAsQueries = 8;

  // Where one head starts in each tensor.
  struct Head {
    const float* q;
    const float* k;
    const float* v;
    const float* mask;  // May be null.
    float* output;
  };

  int64_t packed_size() const { return scores_.panels().size() + sums_.panels().size(); }
  int64_t thread_scratch() const { return (packs_ ? packed_size() : 0) + block_ * row_stride_; }
  int64_t output_stride() const { return heads_ * v_.shape[3]; }

  Head locate(const Buffers& buffers, int64_t batch, int64_t head) const {
    const auto start = [&](size_t input, const Ints& strides) {
      return buffers.input(input) + batch * strides[0] + head * strides[1];
    };
    return {start(0, q_.strides) + q_.offset, start(1, k_.strides) + k_.offset,
            start(2, v_.strides) + v_.offset,
            mask_strides_.empty() ? nullptr : start(3, mask_strides_),
            buffers.output() + batch * queries_ * output_stride() + head * v_.shape[3]};
  }

  void attend_packed(const Head& head, Range queries, float* scratch) const {
    float* keys = scratch;
    float* values = keys + scores_.panels().size();
    float* weights = scratch + packed_size();
    scores_.panels().pack({head.k, k_.strides[3], k_.strides[2]}, keys);
    sums_.panels().pack({head.v, v_.strides[2], v_.strides[3]}, values);

    for (int64_t first = queries.begin; first < queries.end; first += block_) {
      const int64_t rows = std::min(block_, queries.end - first);
      scores_.run({.a = head.q + first * q_.strides[2],
                   .a_stride = q_.strides[2],
                   .b = keys,
                   .c = weights,
                   .c_stride = row_stride_},
                  rows);
      for (int64_t row = 0; row < rows; ++row) {
        normalize(head, first + row, weights + row * row_stride_);
      }
      sums_.run({.a = weights,
                 .a_stride = row_stride_,
                 .b = values,
                 .c = head.output + first * output_stride(),
                 .c_stride = output_stride()},
                rows);
    }
  }

  void attend_in_place(const Head& head, Range queries, float* weights) const {
    const Segment features = {0, q_.shape[3]};
    for (int64_t query = queries.begin; query < queries.end; ++query) {
      matvec_->dot_rows({.a = head.k,
                         .a_stride = k_.strides[2],
                         .segments = {&features, 1},
                         .rows = keys_,
                         .vector = head.q + query * q_.strides[2],
                         .to = weights});
      normalize(head, query, weights);
      matvec_->sum_rows({.a = head.v,
                         .a_stride = v_.strides[2],
                         .rows = keys_,
                         .columns = v_.shape[3],
                         .weights = weights,
                         .to = head.output + query * output_stride()});
    }
  }

  void normalize(const Head& head, int64_t query, float* row) const {
    const float* mask = head.mask ? head.mask + query * mask_strides_[2] : nullptr;
    softmax_(row, scale_, mask, row, keys_);
    // One NaN spreads to the whole row through its sum.
    if (zero_masked_rows_ && std::isnan(row[0])) std::fill_n(row, keys_, 0.0F);
  }

  HeadView q_, k_, v_;
  int64_t heads_, queries_, keys_;
  Ints mask_strides_;  // Empty without a mask.
  Gemm scores_;
  Gemm sums_;
  const MatVec* matvec_;
  bool packs_;
  SoftmaxFn softmax_;
  float scale_;
  bool zero_masked_rows_;
  int64_t block_;
  int64_t row_stride_;
  int threads_ = 1;
  int64_t parts_ = 1;
};

class Attention : public Kernel {
 public:
  static Fit fit(const Site& site) {
    return site.node.op == "cpu.Attention" ? Fit::kGood : Fit::kNo;
  }

  Attention(const Site& site, const Params& /*packing*/) : site_(site) {}

  std::vector<Knob> knobs(const Workload& workload) const override {
    return {block_knob("query_block", {12, 24, 48, 96}, workload.outputs[0].shape[1], 24)};
  }

  Step plan(const Workload& workload, const Params& params) const override {
    const AttentionStep step(site_, workload, params);
    return step.is_possible() ? Step{step, step.scratch_bytes()} : Step();
  }

 private:
  Site site_;
};

}  // namespace

const Tactic kAttention = {
    .name = "attention", .fit = Attention::fit, .prepare = make_kernel<Attention>};

}  // namespace burnish
