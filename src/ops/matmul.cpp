// Matrix products, and the determinant.
#include <algorithm>
#include <cmath>

#include "ops/compute.h"
#include "ops/families.h"
#include "ops/rules.h"

namespace burnish {
namespace {

// MatMul's operands as stacks of matrices: a vector is a row on the left, and a column on the
// right.
template <class Sizes>
struct Stacks {
  using Size = typename Sizes::value_type;

  Stacks(const Sizes& a, const Sizes& b)
      : left(a.begin(), a.end() - (a.size() > 1 ? 2 : 1)),
        right(b.begin(), b.end() - (b.size() > 1 ? 2 : 1)),
        rows(a.size() > 1 ? a[left.size()] : 1),
        left_depth(a.back()),
        right_depth(b[right.size()]),
        columns(b.size() > 1 ? b.back() : 1) {}

  Sizes left;
  Sizes right;
  Size rows;
  Size left_depth;
  Size right_depth;
  Size columns;
};

void infer_matmul(const Inference& in) {
  in.outputs[0] = {common_dtype(in, Accepts::kNumbers)};
  expect_min_rank(in, 0, 1);
  expect_min_rank(in, 1, 1);
  if (!in[0].shape || !in[1].shape) return;
  const Stacks<Dims> stacks(*in[0].shape, *in[1].shape);
  if (differ(stacks.left_depth, stacks.right_depth)) {
    fail("{} cannot be multiplied by {}", in[0], in[1]);
  }
  Dims& shape = in.outputs[0].shape.emplace(broadcast_shapes(stacks.left, stacks.right));
  if (in[0].rank() > 1) shape.push_back(stacks.rows);
  if (in[1].rank() > 1) shape.push_back(stacks.columns);
}

void evaluate_matmul(const Evaluation& run) {
  Tensor& output = run.outputs[0];
  if (output.size() == 0) return;
  const Stacks<Shape> stacks(run[0].shape(), run[1].shape());
  const MatrixSizes sizes = {stacks.rows, stacks.left_depth, stacks.columns};
  Shape batch = output.shape();
  batch.resize(std::max(stacks.left.size(), stacks.right.size()));
  const Ints left = strided_offsets(batch, broadcast_strides(stacks.left, batch));
  const Ints right = strided_offsets(batch, broadcast_strides(stacks.right, batch));
  visit_wide(output.dtype(), [&]<class T>(T) {
    const std::vector<T> a = load<T>(run[0]);
    const std::vector<T> b = load<T>(run[1]);
    std::vector<T> sums(output.size());
    for (size_t i = 0; i < left.size(); ++i) {
      multiply_add(a.data() + left[i] * sizes.rows * sizes.depth,
                   b.data() + right[i] * sizes.depth * sizes.columns,
                   sums.data() + i * sizes.rows * sizes.columns, sizes);
    }
    store(sums, output);
  });
}

double matmul_flops(const Inference& in) {
  return 2 * elements_of(in.outputs[0]) * static_cast<double>(in[0].shape->back().value());
}

// alpha a b + beta c, where a and b may be stored transposed.
struct Gemm {
  explicit Gemm(const Attributes& attributes)
      : alpha(attributes.get<float>("alpha", 1)),
        beta(attributes.get<float>("beta", 1)),
        transposed{read_flag(attributes, "transA"), read_flag(attributes, "transB")} {}

  Dims matrix_shape(const Inference& in, size_t index) const {
    expect_rank(in, index, 2);
    if (!in[index].shape) return unknown_dims(2);
    const Dims& shape = *in[index].shape;
    return transposed[index] ? Dims{shape[1], shape[0]} : shape;
  }

  std::vector<double> matrix(const Evaluation& run, size_t index) const {
    if (!transposed[index]) return to_doubles(run[index]);
    const Shape& stored = run[index].shape();
    Tensor upright(run[index].dtype(), {stored[1], stored[0]});
    copy_strided(run[index], 0, {1, stored[1]}, upright.shape(), upright);
    return to_doubles(upright);
  }

  double alpha;
  double beta;
  bool transposed[2];
};

void infer_gemm(const Inference& in) {
  const Gemm gemm(in.attributes());
  const Dims a = gemm.matrix_shape(in, 0);
  const Dims b = gemm.matrix_shape(in, 1);
  if (differ(a[1], b[0])) fail("a matrix of {} cannot be multiplied by one of {}", a, b);
  const Dims shape = {a[0], b[1]};
  expect_broadcasts_to(in, 2, shape);
  in.outputs[0] = {common_dtype(in, Accepts::kFloats), shape};
}

void evaluate_gemm(const Evaluation& run) {
  Tensor& output = run.outputs[0];
  if (output.size() == 0) return;
  const Gemm gemm(run.attributes());
  const Shape& shape = output.shape();
  std::vector<double> sums(output.size());
  multiply_add(gemm.matrix(run, 0).data(), gemm.matrix(run, 1).data(), sums.data(),
               {shape[0], run[0].size() / shape[0], shape[1]});
  for (double& sum : sums) sum *= gemm.alpha;
  if (run.has(2) && gemm.beta != 0) {
    const std::vector<double> bias = load<double>(run[2], shape);
    for (size_t i = 0; i < sums.size(); ++i) sums[i] += gemm.beta * bias[i];
  }
  store(sums, output);
}

double gemm_flops(const Inference& in) {
  return 2 * elements_of(in[0]) * static_cast<double>(in.outputs[0].shape->back().value());
}

void infer_det(const Inference& in) {
  expect_min_rank(in, 0, 2);
  in.outputs[0] = {expect_dtype(in, 0, Accepts::kFloats), in[0].shape};
  if (!in[0].shape) return;
  Dims& shape = *in.outputs[0].shape;
  unify(shape[shape.size() - 2], shape.back(), "the numbers of rows and columns");
  shape.resize(shape.size() - 2);
}

// By elimination with row pivoting, which overwrites the matrix.
double determinant(double* a, int64_t n) {
  double result = 1;
  for (int64_t k = 0; k < n; ++k) {
    int64_t pivot = k;
    for (int64_t i = k + 1; i < n; ++i) {
      if (!(std::abs(a[i * n + k]) <= std::abs(a[pivot * n + k]))) pivot = i;
    }
    if (pivot != k) std::swap_ranges(a + k * n, a + (k + 1) * n, a + pivot * n);
    if (a[k * n + k] == 0) return 0;
    result *= pivot == k ? a[k * n + k] : -a[k * n + k];
    for (int64_t i = k + 1; i < n; ++i) {
      const double factor = a[i * n + k] / a[k * n + k];
      for (int64_t j = k + 1; j < n; ++j) a[i * n + j] -= factor * a[k * n + j];
    }
  }
  return result;
}

void evaluate_det(const Evaluation& run) {
  const int64_t n = run[0].shape().back();
  std::vector<double> matrices = to_doubles(run[0]);
  std::vector<double> results(run.outputs[0].size());
  for (int64_t i = 0; i < std::ssize(results); ++i) {
    results[i] = determinant(matrices.data() + i * n * n, n);
  }
  store(results, run.outputs[0]);
}

double det_flops(const Inference& in) {
  return elements_of(in[0]) * static_cast<double>(in[0].shape->back().value()) * 2 / 3;
}

constexpr Op kMatmulOps[] = {
    {"Det", {}, {}, OpKind::kOther, 0, infer_det, evaluate_det, det_flops},
    {"MatMul", {2, 2}, {}, OpKind::kOther, 0, infer_matmul, evaluate_matmul, matmul_flops},
    {"Gemm", {2, 3}, {}, OpKind::kOther, 0, infer_gemm, evaluate_gemm, gemm_flops},
};

}  // namespace

std::span<const Op> matmul_ops() { return kMatmulOps; }

}  // namespace burnish
