#include "precision/precision.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "ir/walk.h"
#include "lower/lower.h"
#include "ops/evaluate.h"
#include "passes/passes.h"
#include "passes/rewriter.h"
#include "precision/census.h"
#include "precision/restore.h"
#include "precision/speed.h"
#include "precision/weights.h"

namespace burnish {
namespace {

// The trials that one search may make. The number follows from the model and not from the clock, so
// that a job gives the same result on a busy machine.
constexpr double kFewestTrials = 25;
constexpr double kMostTrials = 200;
// What they may cost together, in multiply-adds. Building costs about kBuildCost for each weight.
constexpr double kSearchCost = 3e11;
constexpr double kBuildCost = 500;

// A language model's last layer often reads its table of embeddings, transposed. The passes keep
// that one copy, but at half the size or less it can afford weights of its own.
bool untie_weights(Rewriter& graph, const Node& root) {
  const Node* transpose =
      root.op == "MatMul" ? graph.producer(root.input(1), "Transpose") : nullptr;
  const Tensor* tied = transpose ? graph.constant(transpose->inputs[0]) : nullptr;
  if (!tied || tied->dtype() != DType::kFloat32 || graph.uses(root.inputs[1]) > 1) return false;
  const ValueId own =
      graph.add_constant("weights", evaluate("Transpose", {*tied}, transpose->attributes));
  return graph.replace(graph.rebuild(root, {root.inputs[0], own}, {}));
}

// Lays the layers' weights bare, as float32 constants. The kernels compute 16-bit models in float32
// anyway.
Graph with_plain_layers(Graph graph, const PrecisionJob& job) {
  const bool has_halves = computes_in_16_bits(graph);
  for_each_graph(graph, [&](Graph& part) {
    if (has_halves) {
      widen_16_bit_floats(part);
      fold_constants(part);
    }
    if (job.level == Level::kInt8 || job.formats.bf16_dot) Rewriter::run(part, {untie_weights});
  });
  return graph;
}

// `base`, with those of the `movers` that are `lowered` as in `lower`.
Assignment mixed(Assignment base, const Assignment& lower, std::span<const size_t> movers,
                 const std::vector<bool>& lowered) {
  for (size_t i = 0; i < movers.size(); ++i) {
    if (lowered[i]) base[movers[i]] = lower[movers[i]];
  }
  return base;
}

class Ladder {
 public:
  Ladder(const Graph& graph, const PrecisionJob& job)
      : job_(job),
        lossless_(graph),
        graph_(with_plain_layers(graph, job)),
        layers_(find_layers(graph_, job.timing.samples.back())),
        quantized_(job.level == Level::kInt8 ? std::optional(quantize(graph_, layers_, job))
                                             : std::nullopt),
        variants_(graph_, layers_, quantized_ ? &*quantized_ : nullptr),
        rungs_{Assignment(layers_.size(), Precision::kFloat32)},
        why_(layers_.size()) {}

  Lowered descend() {
    job_.begin(PrecisionPhase::kTiming);
    if (job_.peak_bytes) find_widened();
    add_rung(Precision::kHalfWeights);
    if (job_.formats.bf16_dot) add_rung(Precision::kBFloat16);
    if (quantized_) add_rung(Precision::kInt8);

    job_.begin(PrecisionPhase::kGuarding);
    if (job_.examiner.spares_fragile) spare_fragile();
    Assignment assignment = rungs_.back();
    if (!accepts(assignment)) {
      assignment = rungs_[0];
      for (size_t rung = 1; rung < rungs_.size(); ++rung) step_down(rung, assignment);
    }
    if (job_.peak_bytes) spare_memory(assignment);
    return conclude(assignment);
  }

 private:
  std::string_view obstacle(size_t index, Precision precision) const {
    const Layer& layer = layers_[index];
    if (precision == Precision::kInt8) return quantized_.value().layers[index].obstacle;
    if (precision == Precision::kBFloat16) {
      return layer.kind == LayerKind::kDepthwise ? "this kind of layer computes in float32"
                                                 : obstacle_to_narrow_products(layer);
    }
    if (widened_.contains(index))
      return "its weights would be widened at load, and take more memory";
    const Graph& graph = *graphs_[layer.graph];
    const Node& node = graph.nodes[layer.node];
    const auto fits = [&](size_t input) { return fits_half(*graph.constant(node.inputs[input])); };
    return std::ranges::all_of(weight_inputs(graph, node), fits)
               ? ""
               : "float16 cannot hold its weights";
  }

  // Lowering knows which kernels take float16 weights, so it is asked.
  void find_widened() {
    Decider decider(job_.schedule);
    const Assignment halves(layers_.size(), Precision::kHalfWeights);
    const Graph lowered = lower(variants_.write(halves), decider);
    std::set<const void*> kept;
    for_each_graph(lowered, [&](const Graph& part) {
      for (const Value& value : part.values) {
        if (value.constant) kept.insert(value.constant->data());
      }
    });
    for (size_t i = 0; i < layers_.size(); ++i) {
      const Tensor narrow = variants_.narrowed(weights_of(layers_[i]), DType::kFloat16);
      if (!kept.contains(narrow.data())) widened_.insert(i);
    }
  }

  // A narrow layer is not fused with its neighbours, and may need a copy of its input. On a large
  // image that costs more than its weights save, so layers go back to float32, those that use each
  // weight the most times first. Integers are for speed too, and go back only as far as they must.
  void spare_memory(Assignment& assignment) {
    constexpr double kStep = 3;
    const auto uses = [&](size_t i) {
      return layers_[i].multiply_adds / static_cast<double>(weights_of(layers_[i]).size());
    };
    Assignment best = rungs_[0];
    int64_t limit = job_.peak_bytes(lossless_);
    for (Assignment trial = assignment; trial != rungs_[0];) {
      const int64_t peak = job_.peak_bytes(variants_.write(trial));
      if (peak <= limit && accepts(trial)) {
        best = trial;
        limit = peak - 1;
        if (std::ranges::count(best, Precision::kInt8) > 0) break;
      }
      double most = 0;
      for (size_t i = 0; i < trial.size(); ++i) {
        if (trial[i] != Precision::kFloat32) most = std::max(most, uses(i));
      }
      for (size_t i = 0; i < trial.size(); ++i) {
        if (kStep * uses(i) >= most) trial[i] = Precision::kFloat32;
      }
    }
    for (size_t i = 0; i < best.size(); ++i) {
      if (best[i] == assignment[i]) continue;
      assignment[i] = rungs_.back()[i] = best[i];
      why_[i] = "the model would take more memory";
    }
  }

  const Tensor& weights_of(const Layer& layer) const {
    const Graph& graph = *graphs_[layer.graph];
    const Node& node = graph.nodes[layer.node];
    return *graph.constant(node.inputs[weight_inputs(graph, node)[0]]);
  }

  void add_rung(Precision precision) {
    goal_ = precision;
    const Assignment base = rungs_.back();
    Assignment possible = base;
    for (size_t i = 0; i < layers_.size(); ++i) {
      why_[i] = obstacle(i, precision);
      if (why_[i].empty()) possible[i] = precision;
    }
    // Weights in 16 bits are never slower, since they can be widened at load.
    Assignment chosen = possible;
    const bool is_timed = job_.timing.seconds > 0;
    if (precision != Precision::kHalfWeights && chosen != base) {
      is_timed ? choose_by_timing(graph_, layers_, variants_, job_, base, chosen)
               : choose_by_formula(layers_, quantized_ ? &*quantized_ : nullptr, base, chosen);
    }
    for (size_t i = 0; i < layers_.size(); ++i) {
      if (chosen[i] == possible[i]) continue;
      why_[i] = is_timed ? "it was measured to be no faster" : "it is too small to gain";
    }
    rungs_.push_back(std::move(chosen));
  }

  bool accepts(const Assignment& assignment) {
    if (assignment == rungs_[0]) return true;
    const auto [entry, is_new] = verdicts_.try_emplace(assignment);
    if (is_new) entry->second = job_.examiner.accepts(variants_.write(assignment));
    return entry->second;
  }

  double error_of(const Assignment& assignment) {
    const auto [entry, is_new] = errors_.try_emplace(assignment);
    if (is_new) entry->second = job_.examiner.error(variants_.write(assignment));
    return entry->second;
  }

  // They keep to float32 products: what is fragile in int8 is mostly so in bfloat16 too.
  void spare_fragile() {
    const Assignment& safe = rungs_[1];
    const Assignment top = rungs_.back();
    std::vector<size_t> movers;
    double work = 1;
    for (size_t i = 0; i < layers_.size(); ++i) {
      if (top[i] != safe[i]) movers.push_back(i);
      work += layers_[i].multiply_adds;
    }
    std::vector<Suspect> accused = suspects(movers, top);
    for (size_t i = 0; i < movers.size(); ++i) {
      accused[i].worth = (layers_[movers[i]].multiply_adds + 1) / work;
    }
    const auto error = [&](const std::vector<bool>& lowered) {
      return error_of(mixed(safe, top, movers, lowered));
    };
    for (const size_t suspect : find_fragile(accused, {error, {}, affordable_trials()})) {
      const size_t layer = movers[suspect];
      for (size_t rung = 2; rung < rungs_.size(); ++rung) rungs_[rung][layer] = safe[layer];
      why_[layer] = "it causes much of the error for little of the work";
      ++spared_;
    }
  }

  // Takes as many layers to `rung` as are accepted there, of those that have come this far.
  void step_down(size_t rung, Assignment& assignment) {
    std::vector<size_t> movers;
    for (size_t i = 0; i < layers_.size(); ++i) {
      if (assignment[i] == rungs_[rung - 1][i] && assignment[i] != rungs_[rung][i]) {
        movers.push_back(i);
      }
    }
    const auto with = [&](const std::vector<bool>& lowered) {
      return mixed(assignment, rungs_[rung], movers, lowered);
    };
    std::vector<bool> lowered(movers.size(), true);
    if (!accepts(with(lowered))) {
      const Inquiry inquiry = {[&](const auto& trial) { return error_of(with(trial)); },
                               [&](const auto& trial) { return accepts(with(trial)); },
                               affordable_trials()};
      lowered = acquit(suspects(movers, rungs_[rung]), inquiry);
    }
    assignment = with(lowered);
  }

  // A layer is worth its share of the work, and as much again for being a layer.
  std::vector<Suspect> suspects(std::span<const size_t> movers, const Assignment& rung) const {
    constexpr double kLeastPrior = 1e-12;
    double mean_work = 1;
    for (const size_t i : movers) {
      mean_work += layers_[i].multiply_adds / static_cast<double>(movers.size());
    }
    std::vector<Suspect> result;
    for (const size_t i : movers) {
      const double prior = rung[i] == Precision::kInt8 ? quantized_.value().layers[i].noise : 1;
      result.push_back({std::max(kLeastPrior, prior), layers_[i].multiply_adds + mean_work});
    }
    return result;
  }

  int affordable_trials() const {
    double cost = 1;
    for (const Layer& layer : layers_) {
      cost += layer.multiply_adds * static_cast<double>(job_.examiner.samples) +
              kBuildCost * static_cast<double>(layer.outputs * layer.taps * layer.channels);
    }
    return static_cast<int>(std::clamp(kSearchCost / cost, kFewestTrials, kMostTrials));
  }

  Lowered conclude(const Assignment& assignment) {
    Lowered result = {.graph = variants_.write(assignment), .goal = goal_, .restored = spared_};
    for (size_t i = 0; i < layers_.size(); ++i) {
      const bool is_restored = assignment[i] != rungs_.back()[i];
      const bool is_static = assignment[i] == Precision::kInt8 && quantized_.value().is_static(i);
      result.layers.push_back({layers_[i].origin, layers_[i].multiply_adds, assignment[i],
                               is_static, is_restored ? "it costs too much accuracy" : why_[i]});
      result.restored += is_restored ? 1 : 0;
    }
    if (quantized_ && std::ranges::count(assignment, Precision::kInt8) > 0) {
      result.evened_inputs = quantized_->evened_feeds;
    }
    return result;
  }

  const PrecisionJob& job_;
  const Graph& lossless_;
  Graph graph_;
  std::vector<const Graph*> graphs_ = graphs_in(graph_);
  std::vector<Layer> layers_;
  std::optional<Quantized> quantized_;
  Variants variants_;

  // The first has every layer in float32, and each next one takes some layers further.
  std::vector<Assignment> rungs_;
  Precision goal_ = Precision::kFloat32;
  std::vector<std::string_view> why_;  // For each layer, why the last rung leaves it behind.
  std::map<Assignment, bool> verdicts_;
  std::map<Assignment, double> errors_;
  std::set<size_t> widened_;  // Layers whose float16 weights no kernel would take as they are.
  int spared_ = 0;
};

}  // namespace

Lowered lower_precision(const Graph& graph, const PrecisionJob& job) {
  job.begin(PrecisionPhase::kCalibrating);
  return Ladder(graph, job).descend();
}

}  // namespace burnish
