// Non-maximum suppression. A detector offers thousands of boxes for each class and keeps a few, so
// the score threshold comes first, and a heap orders only as many boxes as are looked at.
#include "ops/suppression.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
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

  float low[2] = {};
  float high[2] = {};
  float area = 0;
};

// The boxes that are kept, in blocks that the compiler tests a vector at a time. A branch for each
// box would be mispredicted half the time.
class Kept {
 public:
  void add(const Box& box) {
    const size_t lane = count_++ % kLanes;
    if (lane == 0) blocks_.emplace_back();
    Block& block = blocks_.back();
    for (const int axis : {0, 1}) {
      block.low[axis][lane] = box.low[axis];
      block.high[axis][lane] = box.high[axis];
    }
    block.area[lane] = box.area;
  }

  // Whether the intersection over the union exceeds `limit` for any of them.
  bool hide(const Box& box, float limit) const {
    for (const Block& block : blocks_) {
      int hits = 0;
      for (size_t i = 0; i < kLanes; ++i) {
        const float height = shared_length(block, i, box, 0);
        const float width = shared_length(block, i, box, 1);
        const float shared = height * width;
        const float overlap = shared / (block.area[i] + box.area - shared);
        hits += static_cast<int>(height > 0) & static_cast<int>(width > 0) &
                static_cast<int>(overlap > limit);
      }
      if (hits > 0) return true;
    }
    return false;
  }

 private:
  static constexpr size_t kLanes = 16;

  // Unused lanes hold empty boxes, which overlap nothing.
  struct Block {
    float low[2][kLanes] = {};
    float high[2][kLanes] = {};
    float area[kLanes] = {};
  };

  static float shared_length(const Block& block, size_t lane, const Box& box, int axis) {
    const float low = block.low[axis][lane];
    const float high = block.high[axis][lane];
    return std::min(high, float{box.high[axis]}) - std::max(low, float{box.low[axis]});
  }

  std::vector<Block> blocks_;
  size_t count_ = 0;
};

struct Candidate {
  float score = 0;
  int64_t box = 0;
};

struct SuppressionSettings {
  bool centered = false;
  int64_t max_boxes = 0;
  float max_overlap = 0;
  std::optional<float> min_score;
};

// The boxes that one class keeps, the best first.
Ints select_boxes(const float* boxes, std::span<const float> scores,
                  const SuppressionSettings& settings) {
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
  Kept kept;
  Ints selected;
  for (; !candidates.empty() && std::ssize(selected) < settings.max_boxes; candidates.pop_back()) {
    std::ranges::pop_heap(candidates, worse);
    const Box box(boxes + 4 * candidates.back().box, settings.centered);
    if (kept.hide(box, settings.max_overlap)) continue;
    kept.add(box);
    selected.push_back(candidates.back().box);
  }
  return selected;
}

// Both operators have one member for each output, whose inputs start at `first`.

void infer_member(const Inference& in, size_t first) {
  if (!in.has(first) || !in.has(first + 1)) fail("the boxes and the scores are required");
  expect_dtype(in, first + 1, Accepts::kFloats);
  expect_rank(in, first + 1, 3);
  const Dims scores = in[first + 1].shape.value_or(unknown_dims(3));
  expect_tensor(in, first, expect_dtype(in, first, Accepts::kFloats), {scores[0], scores[2], 4});
  expect_scalar(in, first + 2, DType::kInt64);
  for (const size_t index : {first + 3, first + 4}) {
    if (in.has(index)) expect_scalar(in, index, expect_dtype(in, index, Accepts::kFloats));
  }
}

void infer_suppression(const Inference& in) {
  read_flag(in.attributes(), "center_point_box");
  if (in.inputs.size() > kSuppressionInputs * in.outputs.size()) fail("there are too many inputs");
  for (size_t member = 0; member < in.outputs.size(); ++member) {
    infer_member(in, kSuppressionInputs * member);
    in.outputs[member] = {DType::kInt64, Dims{Dim::unknown(), 3}};
  }
}

// Its work is cut into rows: one for each class of each image.
class Member {
 public:
  Member(const Evaluation& run, size_t first)
      : boxes_(converted(run[first], DType::kFloat32)),
        scores_(converted(run[first + 1], DType::kFloat32)),
        settings_{.centered = read_flag(run.attributes(), "center_point_box")},
        selected_(scores_.size() == 0 ? 0 : scores_.size() / count()) {
    if (run.has(first + 2)) settings_.max_boxes = to_ints(run[first + 2])[0];
    if (run.has(first + 3)) settings_.max_overlap = load<float>(run[first + 3])[0];
    if (run.has(first + 4)) settings_.min_score = load<float>(run[first + 4])[0];
  }

  int64_t rows() const { return std::ssize(selected_); }

  void select(int64_t row) {
    selected_[row] =
        select_boxes(&boxes_.values<float>()[row / classes() * count() * 4],
                     scores_.values<float>().subspan(row * count(), count()), settings_);
  }

  Tensor result() const {
    Ints triples;
    for (int64_t row = 0; row < rows(); ++row) {
      for (const int64_t box : selected_[row])
        triples.insert(triples.end(), {row / classes(), row % classes(), box});
    }
    return Tensor::of({std::ssize(triples) / 3, 3}, triples);
  }

 private:
  int64_t classes() const { return scores_.shape()[1]; }
  int64_t count() const { return scores_.shape()[2]; }

  Tensor boxes_;
  Tensor scores_;
  SuppressionSettings settings_;
  std::vector<Ints> selected_;
};

void evaluate_suppression(const Evaluation& run) {
  std::vector<Member> members;
  std::vector<std::pair<size_t, int64_t>> tasks;
  for (size_t i = 0; i < run.outputs.size(); ++i) {
    const Member& member = members.emplace_back(run, kSuppressionInputs * i);
    for (int64_t row = 0; row < member.rows(); ++row) tasks.emplace_back(i, row);
  }
  parallel_for(std::ssize(tasks), EvaluationThreads::allowed(),
               [&](int64_t task, int) { members[tasks[task].first].select(tasks[task].second); });
  std::ranges::transform(members, run.outputs.begin(), &Member::result);
}

constexpr Op kSuppressionOps[] = {{.name = "NonMaxSuppression",
                                   .inputs = {2, kSuppressionInputs},
                                   .infer = infer_suppression,
                                   .evaluate = evaluate_suppression,
                                   .sizes_from_data = true},
                                  {.name = kGroupedSuppression,
                                   .inputs = {2, kSuppressionInputs* kMaxSuppressions},
                                   .outputs = {1, kMaxSuppressions},
                                   .infer = infer_suppression,
                                   .evaluate = evaluate_suppression,
                                   .sizes_from_data = true}};

}  // namespace

std::span<const Op> suppression_ops() { return kSuppressionOps; }

Node suppression_in(const Node& group, size_t member) {
  Node node = {"NonMaxSuppression", {}, {group.outputs[member]}, group.attributes, group.origins};
  for (size_t i = 0; i < kSuppressionInputs; ++i) {
    node.inputs.push_back(group.input(kSuppressionInputs * member + i));
  }
  while (node.inputs.back() == kNoValue) node.inputs.pop_back();
  if (group.origins.size() == group.outputs.size()) node.origins = {group.origins[member]};
  return node;
}

}  // namespace burnish
