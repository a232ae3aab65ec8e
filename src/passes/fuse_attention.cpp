// Recognises scaled dot-product attention.
//
//   t = Transpose(k) {perm=[0,1,3,2]}
//   s = MatMul(q, t)
//   d = Div(s, 8)
//   m = Add(d, mask)            =>   y = ScaledAttention(q, k, v, mask) {scale=0.125}
//   p = Softmax(m) {axis=-1}
//   y = MatMul(p, v)
//
// The scale may lie on the scores, on q, on k or on several of them. A Where(IsNaN(p), 0, p) after
// the Softmax becomes zero_masked_rows=1, and the mask loses the broadcasts that enlarge it. A
// Where that replaces scores by -infinity, or by the lowest float, becomes part of the mask.
#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "ops/axes.h"
#include "passes/constants.h"
#include "passes/match.h"
#include "passes/movement.h"
#include "passes/passes.h"

namespace burnish {
namespace {

// The value under a few private scalings, whose factors go into `scale`.
ValueId peel_scales(const Rewriter& graph, ValueId id, double& scale) {
  constexpr int kMaxScalings = 4;
  for (int step = 0; step < kMaxScalings; ++step) {
    const Node* node = graph.private_producer(id);
    const auto scaling = node ? as_scaling(graph, *node) : std::nullopt;
    if (!scaling || !(scaling->scalar > 0)) break;
    scale *= scaling->scalar;
    id = scaling->operand;
  }
  return id;
}

// The value under a private Cast between float16 and float32. Exporters put Softmax between two.
ValueId peel_cast(const Rewriter& graph, ValueId id) {
  const Node* cast = graph.private_producer(id, "Cast");
  const auto is_fast = [&](ValueId value) {
    return graph.type(value).dtype == DType::kFloat16 || graph.type(value).dtype == DType::kFloat32;
  };
  return cast && is_fast(id) && is_fast(cast->inputs[0]) ? cast->inputs[0] : id;
}

// The Softmax in Where(IsNaN(p), 0, p).
const Node* guarded_softmax(const Rewriter& graph, ValueId id) {
  const Node* where = graph.private_producer(id, "Where");
  if (!where) return nullptr;
  const ValueId p = where->inputs[2];
  const Node* is_nan = graph.private_producer(where->inputs[0], "IsNaN");
  if (!is_nan || is_nan->inputs[0] != p || graph.uses(p) != 2) return nullptr;
  if (uniform_value(graph, where->inputs[1]) != 0) return nullptr;
  return keeps_shape(graph, p, where->inputs[1]) ? graph.producer(p, "Softmax") : nullptr;
}

struct Scores {
  const Node* product = nullptr;
  ValueId mask = kNoValue;
  double scale = 1;
  // A Where between the product and the mask, and which of its inputs holds the scores.
  const Node* hider = nullptr;
  int shown = 0;
};

std::optional<Scores> match_scaled_product(const Rewriter& graph, ValueId id) {
  Scores scores;
  scores.product = graph.private_producer(peel_scales(graph, id, scores.scale), "MatMul");
  return scores.product ? std::optional(scores) : std::nullopt;
}

// Adding the filler must be the same as choosing it, so it has to swallow any score. A milder one,
// such as -1e4, would not do where it fills a whole row.
std::optional<Scores> match_hidden_product(const Rewriter& graph, ValueId id) {
  constexpr double kSwallows = -1e30;
  const Node* where = graph.private_producer(id, "Where");
  if (!where) return match_scaled_product(graph, id);
  for (const int shown : {1, 2}) {
    const ValueId product = where->inputs[shown];
    const ValueId filler = where->inputs[3 - shown];
    std::optional<Scores> scores = match_scaled_product(graph, product);
    if (!scores || !(uniform_value(graph, filler).value_or(0) <= kSwallows)) continue;
    if (!keeps_shape(graph, product, filler) || !keeps_shape(graph, product, where->inputs[0]))
      break;
    scores->hider = where;
    scores->shown = shown;
    return scores;
  }
  return std::nullopt;
}

ValueId add_mask(Rewriter& graph, const Scores& scores) {
  if (!scores.hider) return scores.mask;
  std::vector<ValueId> inputs = scores.hider->inputs;
  inputs[scores.shown] = graph.add_constant("zero", Tensor(DType::kFloat32, {}));
  const ValueId hidden = graph.add("Where", std::move(inputs));
  return scores.mask == kNoValue ? hidden : graph.add("Add", {hidden, scores.mask});
}

std::optional<Scores> match_scores(const Rewriter& graph, ValueId id) {
  const Node* add = graph.private_producer(id, "Add");
  if (!add) return match_hidden_product(graph, id);
  for (const int side : {0, 1}) {
    std::optional<Scores> scores = match_hidden_product(graph, add->inputs[side]);
    if (!scores || !keeps_shape(graph, add->inputs[side], add->inputs[1 - side])) continue;
    scores->mask = add->inputs[1 - side];
    return scores;
  }
  return std::nullopt;
}

// MatMul broadcasts the axes before the last two, and ScaledAttention does not.
bool same_batch(const Type& a, const Type& b) {
  return a.rank() == b.rank() && std::equal(a.shape->begin(), a.shape->end() - 2, b.shape->begin());
}

// The keys, from their transpose. Usually this only undoes what the exporter added.
ValueId add_keys(Rewriter& graph, ValueId transposed, double& scale) {
  const int rank = graph.type(transposed).rank();
  Ints swap = all_axes(rank);
  std::swap(swap[rank - 2], swap[rank - 1]);
  // PyTorch's dynamo exporter transposes between two Reshapes, which merge and split the heads.
  const Node* node = graph.private_producer(transposed);
  if (const auto hoisted = node ? hoist_view(graph, *node) : std::nullopt) {
    return add_transpose(graph, hoisted->source, compose(hoisted->permutation, swap));
  }
  if (const auto first =
          node && node->op == "Transpose" ? permutation_of(graph, *node) : std::nullopt) {
    return add_transpose(graph, peel_scales(graph, node->inputs[0], scale), compose(*first, swap));
  }
  return add_transpose(graph, transposed, swap);
}

bool fuse_attention_at(Rewriter& graph, const Node& root) {
  if (root.op != "MatMul" || !yields_fast_float(graph, root)) return false;
  const DType dtype = graph.type(root.outputs[0]).dtype;
  const auto peel = [&](ValueId id) {
    return dtype == DType::kFloat16 ? peel_cast(graph, id) : id;
  };
  const ValueId weights = peel(root.inputs[0]);
  const Node* guarded = guarded_softmax(graph, weights);
  const Node* softmax = guarded ? guarded : graph.private_producer(weights, "Softmax");
  const int rank = graph.type(root.inputs[0]).rank();
  if (!softmax || (rank != 3 && rank != 4)) return false;
  if (normalize_axis(softmax->attributes.get<int64_t>("axis", -1), rank) != rank - 1) return false;
  const std::optional<Scores> scores = match_scores(graph, peel(softmax->inputs[0]));
  if (!scores || graph.type(scores->product->outputs[0]).dtype != dtype) return false;

  double scale = scores->scale;
  const ValueId q = peel_scales(graph, scores->product->inputs[0], scale);
  const ValueId transposed = peel_scales(graph, scores->product->inputs[1], scale);
  const ValueId v = root.inputs[1];
  if (graph.type(q).rank() != rank || !same_batch(graph.type(q), graph.type(v))) return false;
  if (!same_batch(graph.type(q), graph.type(transposed))) return false;
  const ValueId k = add_keys(graph, transposed, scale);
  if (!std::isnormal(static_cast<float>(scale))) return false;

  std::vector<ValueId> inputs = {q, k, v};
  if (const ValueId mask = add_mask(graph, *scores); mask != kNoValue) inputs.push_back(mask);
  Attributes attributes = {{"scale", static_cast<float>(scale)}};
  if (guarded) attributes.set("zero_masked_rows", int64_t{1});
  return graph.replace(graph.add("ScaledAttention", std::move(inputs), std::move(attributes)));
}

// `id` before the nodes that only repeat its elements.
ValueId before_broadcasts(const Rewriter& graph, ValueId id) {
  constexpr int kMaxBroadcasts = 4;
  for (int step = 0; step < kMaxBroadcasts; ++step) {
    const Node* both = graph.producer(id, "And");
    if (const Node* expand = graph.producer(id, "Expand")) {
      id = expand->inputs[0];
    } else if (both && uniform_value(graph, both->inputs[0]) == 1) {
      id = both->inputs[1];
    } else if (both && uniform_value(graph, both->inputs[1]) == 1) {
      id = both->inputs[0];
    }
  }
  return id;
}

// Exporters repeat a padding mask for every query. ScaledAttention broadcasts it without copying.
class MaskNarrower {
 public:
  bool operator()(Rewriter& graph, const Node& root) {
    if (root.op != "ScaledAttention" || !root.has_input(3)) return false;
    std::vector<ValueId> inputs = root.inputs;
    const auto [known, is_new] = narrowed_.try_emplace(root.inputs[3]);
    if (is_new || graph.uses(known->second) == 0)
      known->second = add_narrowed(graph, root.inputs[3]);
    inputs[3] = known->second;
    return inputs != root.inputs &&
           graph.replace(graph.rebuild(root, std::move(inputs), root.attributes));
  }

 private:
  static ValueId add_narrowed(Rewriter& graph, ValueId wide) {
    const ValueId mask = before_broadcasts(graph, wide);
    const Node* where = graph.producer(mask, "Where");
    if (!where) return mask;
    std::vector<ValueId> inputs = where->inputs;
    inputs[0] = before_broadcasts(graph, inputs[0]);
    return inputs == where->inputs ? mask : graph.rebuild(*where, std::move(inputs), {});
  }

  // All the layers share one mask, before and after.
  std::map<ValueId, ValueId> narrowed_;
};

}  // namespace

int fuse_attention(Graph& graph) {
  const int fused = Rewriter::run(graph, {fuse_attention_at});
  return fused + Rewriter::run(graph, {MaskNarrower()}, /*sweeps=*/1);
}

}  // namespace burnish
