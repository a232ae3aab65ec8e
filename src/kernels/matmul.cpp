// Matrix products: cpu.Dense, whose weights are packed once, and MatMul, whose are not constant.

#include <algorithm>

#include "base/thread_pool.h"
#include "kernels/gemm.h"
#include "kernels/gemm_cost.h"
#include "kernels/packed_weights.h"
#include "kernels/simd/matvec.h"
#include "kernels/tactics.h"
#include "ops/axes.h"

namespace burnish {
namespace {

class Dense : public Kernel {
 public:
  static Fit fit(const Site& site) {
    const bool fits =
        site.node.op == "cpu.Dense" && site.constant(1) && site.constant(1)->size() > 0;
    return fits ? Fit::kGood : Fit::kNo;
  }

  static std::vector<Knob> packings(const Site& site) {
    return {Panels::knob(site.isa, site.constant(1)->shape()[transposed(site) ? 0 : 1])};
  }

  Dense(const Site& site, const Params& packing)
      : panels_(layout(site, packing)), finish_(site.isa, Activation::read(site.attributes())) {
    const float* data = site.constant(1)->values<float>().data();
    const MatrixView from = transposed(site) ? MatrixView{data, 1, panels_.depth()}
                                             : MatrixView{data, panels_.columns(), 1};
    weights_ = pack_weights(panels_.size(), [&](float* packed) {
      parallel_for(panels_.count(), usable_cores(), [&](int64_t panel, int) {
        panels_.pack_panel(panel, {0, panels_.depth()}, from, packed);
      });
    });
  }

  std::vector<Knob> knobs(const Workload& workload) const override {
    return GemmGrid::knobs(panels_, rows(workload));
  }

  double estimate(const Workload& workload, const Params& params) const override {
    return estimate_product(panels_, 1, rows(workload), workload.threads, params);
  }

  Step plan(const Workload& workload, const Params& params) const override {
    const Gemm gemm(panels_, params);
    const GemmGrid grid(gemm, 1, rows(workload), workload.threads, params);
    return {[this, gemm, grid](const Buffers& buffers) {
      const GemmOperands operands = {.a = buffers.input(0),
                                     .a_stride = panels_.depth(),
                                     .b = weights_.get(),
                                     .c = buffers.output(),
                                     .c_stride = panels_.columns(),
                                     .bias = buffers.input(2),
                                     .residual = buffers.input(3),
                                     .finish = &finish_};
      parallel_for(grid.size(), grid.threads(), [&](int64_t index, int) {
        const GemmGrid::Task task = grid[index];
        gemm.run(operands, task.rows, task.panels);
      });
    }};
  }

 private:
  static bool transposed(const Site& site) {
    return site.attributes().get<int64_t>("transposed", 0);
  }

  static Panels layout(const Site& site, const Params& packing) {
    const Shape& shape = site.constant(1)->shape();
    const bool flip = transposed(site);
    return {site.isa, packing.at("vectors"), shape[flip ? 1 : 0], shape[flip ? 0 : 1]};
  }

  int64_t rows(const Workload& workload) const {
    return element_count(workload.outputs[0].shape) / panels_.columns();
  }

  Panels panels_;
  std::shared_ptr<const float> weights_;
  Finish finish_;
};

// MatMul's operands as stacks of matrices.
struct Stacks {
  Stacks(Isa isa, Shape a, Shape b) : panels(layout(isa, b)) {
    if (a.size() == 1) a.insert(a.begin(), 1);
    rows = a[a.size() - 2];
    a.resize(a.size() - 2);
    b.resize(b.size() < 2 ? 0 : b.size() - 2);
    b_count = element_count(b);
    if (b_count == 1) {
      // One product with many rows reads B once.
      rows *= element_count(a);
      a.clear();
    }
    Shape both(std::max(a.size(), b.size()), 1);
    for (const Shape* shape : {&a, &b}) {
      std::transform(shape->rbegin(), shape->rend(), both.rbegin(), both.rbegin(),
                     [](int64_t x, int64_t y) { return std::max(x, y); });
    }
    const Ints a_strides = broadcast_strides(a, both);
    const Ints b_strides = broadcast_strides(b, both);
    for (size_t axis = 0; axis < both.size(); ++axis) {
      a_index = spread(a_index, both[axis], a_strides[axis]);
      b_index = spread(b_index, both[axis], b_strides[axis]);
    }
  }

  static Panels layout(Isa isa, const Shape& b) {
    const int64_t columns = b.size() == 1 ? 1 : b.back();
    return {isa, Panels::knob(isa, columns).preferred, b[b.size() == 1 ? 0 : b.size() - 2],
            columns};
  }

  Panels panels;
  int64_t rows = 0;
  int64_t b_count = 0;
  // For each product, which matrix of each stack it takes.
  Ints a_index = {0};
  Ints b_index = {0};
};

class MatMul : public Kernel {
 public:
  static Fit fit(const Site& site) {
    return site.node.op == "MatMul" && site.input(0).dtype == DType::kFloat32 ? Fit::kGood
                                                                              : Fit::kNo;
  }

  MatMul(const Site& site, const Params& /*packing*/) : isa_(site.isa) {}

  std::vector<Knob> knobs(const Workload& workload) const override {
    const Stacks stacks(isa_, workload.inputs[0].shape, workload.inputs[1].shape);
    return GemmGrid::knobs(stacks.panels, stacks.rows);
  }

  Step plan(const Workload& workload, const Params& params) const override {
    const Stacks stacks(isa_, workload.inputs[0].shape, workload.inputs[1].shape);
    if (stacks.rows == 1 || stacks.panels.columns() == 1) return plan_unpacked(stacks, workload);
    const Gemm gemm(stacks.panels, params);
    const GemmGrid grid(gemm, std::ssize(stacks.a_index), stacks.rows, workload.threads, params);
    const auto run = [stacks, gemm, grid](const Buffers& buffers) {
      const Panels& panels = stacks.panels;
      const int64_t depth = panels.depth();
      const int64_t columns = panels.columns();
      auto* packed = reinterpret_cast<float*>(buffers.scratch);
      parallel_for(stacks.b_count * panels.count(), grid.threads(), [&](int64_t index, int) {
        const int64_t matrix = index / panels.count();
        panels.pack_panel(index % panels.count(), {0, depth},
                          {buffers.input(1) + matrix * depth * columns, columns},
                          packed + matrix * panels.size());
      });
      parallel_for(grid.size(), grid.threads(), [&](int64_t index, int) {
        const GemmGrid::Task task = grid[index];
        gemm.run({.a = buffers.input(0) + stacks.a_index[task.batch] * stacks.rows * depth,
                  .a_stride = depth,
                  .b = packed + stacks.b_index[task.batch] * panels.size(),
                  .c = buffers.output() + task.batch * stacks.rows * columns,
                  .c_stride = columns},
                 task.rows, task.panels);
      });
    };
    return {run, stacks.b_count * stacks.panels.size() * sizeof(float)};
  }

 private:
  // Each product gives a single row or a single column.
  Step plan_unpacked(const Stacks& stacks, const Workload& workload) const {
    constexpr int64_t kPiece = 256;
    const int64_t depth = stacks.panels.depth();
    const int64_t columns = stacks.panels.columns();
    const int64_t size = stacks.rows * columns;
    const int64_t products = std::ssize(stacks.a_index);
    const int64_t pieces = ceil_div(size, kPiece);
    const int threads = threads_for_product(4.0 * products * size * depth, workload.threads);
    return {[=, &loops = matvec(isa_)](const Buffers& buffers) {
      const Segment whole = {0, depth};
      parallel_for(products * pieces, threads, [&](int64_t index, int) {
        const int64_t product = index / pieces;
        const int64_t first = index % pieces * kPiece;
        const int64_t count = std::min(kPiece, size - first);
        const float* a = buffers.input(0) + stacks.a_index[product] * stacks.rows * depth;
        const float* b = buffers.input(1) + stacks.b_index[product] * depth * columns;
        float* to = buffers.output() + product * size + first;
        if (columns == 1) {
          loops.dot_rows({a + first * depth, nullptr, depth, {&whole, 1}, count, b, to});
        } else {
          loops.sum_rows({b + first, columns, depth, count, a, to});
        }
      });
    }};
  }

  Isa isa_;
};

}  // namespace

const Tactic kDense = {
    .name = "dense", .fit = Dense::fit, .packings = Dense::packings, .prepare = make_kernel<Dense>};
const Tactic kMatMul = {.name = "matmul", .fit = MatMul::fit, .prepare = make_kernel<MatMul>};

}  // namespace burnish
