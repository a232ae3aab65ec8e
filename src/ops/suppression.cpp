// Non-maximum suppression. A detector offers thousands of boxes for each class and keeps a few, so
// the score threshold comes first, and a heap orders only as many boxes as are looked at.
#include <algorithm>
#include <cmath>

#include "base/thread_pool.h"
#include "ops/compute.h"
#include "ops/families.h"
#include "ops/rules.h"
#include "ops/threads.h"

namespace burnish {
namespace {

struct Box {
  Box(const float* numbers, bool centered) {
    for (const int axis : {0, 1}) {
      const float a = numbers[axis];
      const float b = numbers[axis + 2];
      low[axis] = centered ? a - b / 2 : std::min(a, b);
      high[axis] = centered ? a + b / 2 : std::max(a, b);
    }
    area = (high[0] - low[0]) * (high[1] - low[1]);
  }

  // Whether the intersection over the union exceeds `limit`.
  bool overlaps(const Box& other, float limit) const {
    const float height = std::min(high[0], other.high[0]) - std::max(low[0], other.low[0]);
    const float width = std::min(high[1], other.high[1]) - std::max(low[1], other.low[1]);
    if (height <= 0 || width <= 0) return false;
    const float shared = height * width;
    return shared / (area + other.area - shared) > limit;
  }

  float low[2] = {};
  float high[2] = {};
  float area = 0;
};

struct Candidate {
  float score = 0;
  int64_t box = 0;
};

struct Settings {
  bool centered = false;
  int64_t max_boxes = 0;
  float max_overlap = 0;
  std::optional<float> min_score;
};

// The boxes that one class keeps, the best first.
Ints select_boxes(const float* boxes, std::span<const float> scores, const Settings& settings) {
  std::vector<Candidate> candidates;
  for (int64_t box = 0; box < std::ssize(scores); ++box) {
    const float score = scores[box];
    if (settings.min_score ? score > *settings.min_score : !std::isnan(score)) {
      candidates.push_back({score, box});
    }
  }
  const auto worse = [](const Candidate& a, const Candidate& b) {
    return a.score < b.score || (a.score == b.score && a.box > b.box);
  };
  std::ranges::make_heap(candidates, worse);
  std::vector<Box> kept;
  Ints selected;
  for (; !candidates.empty() && std::ssize(kept) < settings.max_boxes; candidates.pop_back()) {
    std::ranges::pop_heap(candidates, worse);
    const Box box(boxes + 4 * candidates.back().box, settings.centered);
    const auto hides = [&](const Box& better) {
      return better.overlaps(box, settings.max_overlap);
    };
    if (std::ranges::any_of(kept, hides)) continue;
    kept.push_back(box);
    selected.push_back(candidates.back().box);
  }
  return selected;
}

void infer_suppression(const Inference& in) {
  read_flag(in.attributes(), "center_point_box");
  expect_dtype(in, 1, Accepts::kFloats);
  expect_rank(in, 1, 3);
  const Dims scores = in[1].shape ? *in[1].shape : unknown_dims(3);
  expect_tensor(in, 0, expect_dtype(in, 0, Accepts::kFloats), {scores[0], scores[2], 4});
  expect_scalar(in, 2, DType::kInt64);
  for (const size_t index : {3, 4}) {
    if (in.has(index)) expect_scalar(in, index, expect_dtype(in, index, Accepts::kFloats));
  }
  in.outputs[0] = {DType::kInt64, Dims{Dim::unknown(), 3}};
}

void evaluate_suppression(const Evaluation& run) {
  Settings settings = {.centered = read_flag(run.attributes(), "center_point_box")};
  if (run.has(2)) settings.max_boxes = to_ints(run[2])[0];
  if (run.has(3)) settings.max_overlap = load<float>(run[3])[0];
  if (run.has(4)) settings.min_score = load<float>(run[4])[0];
  const Tensor boxes = converted(run[0], DType::kFloat32);
  const Tensor scores = converted(run[1], DType::kFloat32);
  const int64_t classes = scores.shape()[1];
  const int64_t count = scores.shape()[2];
  std::vector<Ints> selected(count == 0 ? 0 : scores.size() / count);
  parallel_for(std::ssize(selected), EvaluationThreads::allowed(), [&](int64_t row, int) {
    selected[row] = select_boxes(&boxes.values<float>()[row / classes * count * 4],
                                 scores.values<float>().subspan(row * count, count), settings);
  });
  Ints triples;
  for (int64_t row = 0; row < std::ssize(selected); ++row) {
    for (const int64_t box : selected[row])
      triples.insert(triples.end(), {row / classes, row % classes, box});
  }
  run.outputs[0] = Tensor::of({std::ssize(triples) / 3, 3}, triples);
}

constexpr Op kOps[] = {{.name = "NonMaxSuppression",
                        .inputs = {2, 5},
                        .infer = infer_suppression,
                        .evaluate = evaluate_suppression,
                        .sizes_from_data = true}};

}  // namespace

std::span<const Op> suppression_ops() { return kOps; }

}  // namespace burnish
