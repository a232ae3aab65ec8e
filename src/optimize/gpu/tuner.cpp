#include "optimize/gpu/tuner.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/timer.h"
#include "ir/walk.h"
#include "precision/census.h"
#include "runtime/offline_layout.h"

namespace burnish::gpu {
namespace {

// What decides which candidates there are.
struct Traits {
  bool convolves = false;
  bool is_lossy = false;  // The level allows lower precision.
  bool has_tf32 = false;
  bool has_halves = false;
  bool has_bytes = false;
};

struct Move {
  Stage stage;
  std::string_view name;
  std::string_view summary;
  bool (*applies)(const Traits&);
  // Leaves the settings as they are if it has nothing to add to them.
  void (*make)(Settings&, const Traits&);
};

bool always(const Traits& /*traits*/) { return true; }
bool convolves(const Traits& traits) { return traits.convolves; }

template <bool Settings::*kSwitch>
void switch_in_cuda(Settings& settings, const Traits& /*traits*/) {
  if (!settings.tensorrt) settings.*kSwitch = true;
}

template <bool kFloat16>
void use_tensorrt(Settings& settings, const Traits& traits) {
  if (settings.tensorrt && !kFloat16) return;
  settings.tensorrt = true;
  settings.float16 = kFloat16;
  settings.int8 = traits.has_bytes;
  settings.tf32 = traits.is_lossy;
}

bool allows_halves(const Traits& traits) { return traits.is_lossy || traits.has_halves; }

void favour_largest_shapes(Settings& settings, const Traits& traits) {
  if (settings.range.usual == settings.range.largest) return;
  const auto start_tensorrt = allows_halves(traits) ? use_tensorrt<true> : use_tensorrt<false>;
  if (!settings.tensorrt) start_tensorrt(settings, traits);
  settings.for_largest = true;
}

// TensorRT comes late, since building an engine may take all that is left of the budget.
constexpr Move kMoves[] = {
    {Stage::kSubgraphs, "heuristic_search", "takes the convolution algorithms that cuDNN predicts",
     convolves, switch_in_cuda<&Settings::heuristic_search>},
    {Stage::kSubgraphs, "channels_last", "keeps tensors channels-last between convolutions",
     convolves, switch_in_cuda<&Settings::channels_last>},
    {Stage::kSubgraphs, "tf32", "rounds the operands of float32 products for the tensor cores",
     [](const Traits& traits) { return traits.is_lossy && traits.has_tf32; },
     switch_in_cuda<&Settings::tf32>},
    {Stage::kSubgraphs, "tensorrt_float16", "builds TensorRT engines that may use float16",
     allows_halves, use_tensorrt<true>},
    {Stage::kSubgraphs, "tensorrt", "builds TensorRT engines for the range of shapes", always,
     use_tensorrt<false>},
    {Stage::kSubgraphs, "tensorrt_largest", "builds TensorRT engines that suit the largest shapes",
     always, favour_largest_shapes},
    {Stage::kOperators, "cuda_graph", "replays a run's kernels with one launch", always,
     [](Settings& settings, const Traits&) { settings.cuda_graph = true; }}};

// `samples` have the smallest first.
std::optional<ShapeRange> range_of(std::span<const Tensors> samples) {
  ShapeRange range;
  for (const Tensor& tensor : samples[samples.size() / 2]) range.usual.push_back(tensor.shape());
  range.smallest = range.largest = range.usual;
  for (const Tensors& sample : samples) {
    for (size_t i = 0; i < sample.size(); ++i) {
      const Shape& shape = sample[i].shape();
      if (shape.size() != range.usual[i].size()) return std::nullopt;
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        range.smallest[i][axis] = std::min(range.smallest[i][axis], shape[axis]);
        range.largest[i][axis] = std::max(range.largest[i][axis], shape[axis]);
      }
    }
  }
  return range;
}

// Of the operators, their wiring and their operands' types. No name and no weight is in it.
uint64_t fingerprint(const Graph& graph) {
  std::string text;
  for_each_graph(graph, [&](const Graph& part) {
    const std::vector<int> producers = find_producers(part);
    for (const Node& node : part.nodes) {
      text += node.op;
      for (const auto& [name, value] : node.attributes) {
        if (const auto* number = std::get_if<int64_t>(&value)) text += cat(" {}={}", name, *number);
        if (const auto* numbers = std::get_if<Ints>(&value)) text += cat(" {}={}", name, *numbers);
      }
      for (const ValueId id : node.inputs) {
        if (id == kNoValue) continue;
        const Tensor* constant = part.constant(id);
        text += cat(" {}:{}{}", producers[id], part[id].type.dtype,
                    constant ? constant->shape() : Shape());
      }
    }
  });
  return checksum(text);
}

StepReport skipped(std::string_view name, std::string_view summary, std::string why) {
  return {std::string(name), std::string(summary), StepStatus::kSkipped, std::move(why)};
}

}  // namespace

Tuner::Tuner(const Target& target, Guard& guard, const Options& options, Bank& bank, Budget& budget,
             Progress& progress)
    : target_(target),
      guard_(guard),
      options_(options),
      bank_(bank),
      budget_(budget),
      progress_(progress),
      model_(fingerprint(guard.recipe().graph)),
      range_(range_of(guard.test_set().timed)) {}

Settings Tuner::best() const {
  Settings settings = read_settings(guard_.recipe().schedule, guard_.recipe().graph);
  if (range_) settings.range = *range_;
  return settings;
}

std::string Tuner::obstacle_to(const Settings& settings) const {
  if (settings.needs_range() && !range_) return "the samples differ in rank";
  return find_obstacle(target_, guard_.recipe().graph, settings);
}

StepReport Tuner::attempt(Rewrite rewrite, const Settings& settings, const Graph* graph) {
  rewrite.apply = [&, count = std::move(rewrite.apply)](Recipe& recipe) {
    if (graph) recipe.graph = *graph;
    record(settings, recipe.schedule);
    return count ? count(recipe) : 1;
  };
  Trial trial;
  if (budget_.total() > 0) trial.rules = kShortRace;
  const Timer timer;
  const double left = budget_.left(1);
  StepReport step = guard_.attempt(rewrite, trial);
  const double raced = left - budget_.left(1);
  budget_.spend(std::max(0.0, timer.seconds() - raced));
  return step;
}

// What has won before only must not lose.
StepReport Tuner::adopt(std::string_view name, std::string_view summary, const Settings& settings) {
  if (std::string why = obstacle_to(settings); !why.empty()) {
    progress_.warn(cat("the settings '{}' are not used: {}", settings, why));
    return skipped(name, summary, std::move(why));
  }
  StepReport step = attempt({name, summary}, settings);
  step.why += cat(" ({})", settings);
  return step;
}

StepReport Tuner::inherit(Settings settings) {
  constexpr std::string_view kName = "keep_tuning";
  constexpr std::string_view kSummary = "starts from the settings that the offline source records";
  if (settings.tf32 && options_.level == Level::kLossless) {
    return skipped(kName, kSummary, "they use TF32, which the lossless level does not");
  }
  // Without shapes or data, the job's own range is only a guess.
  if (settings.needs_range() && options_.shapes.empty() && options_.test_data.empty()) {
    range_ = settings.range;
  }
  settings.range = best().range;
  return adopt(kName, kSummary, settings);
}

// A job that cannot race takes what won at other shapes, too.
std::optional<BankEntry> Tuner::recall(const Question& question) {
  std::optional<BankEntry> found;
  for (BankEntry& entry : bank_.find(question.stage, question.threads, question.work)) {
    if (entry.question == question) return std::move(entry);
    if (budget_.total() > 0 || entry.question.field != question.field) continue;
    if (!found || entry.saved_at > found->saved_at) found = std::move(entry);
  }
  return found;
}

void Tuner::run(Stage stage, double until_percent, std::vector<StepReport>& steps) {
  const Graph& graph = guard_.recipe().graph;
  const auto is_convolution = [](const Graph&, const Node& node) {
    return node.op == "Conv" || node.op == "ConvTranspose";
  };
  const Traits traits = {count_nodes(graph, is_convolution) > 0, options_.level != Level::kLossless,
                         target_.card.has_tf32(), computes_in_16_bits(graph), is_quantized(graph)};
  std::vector<const Move*> moves;
  Question question = {
      .stage = stage,
      .work = cat("gpu model {:016x}{}{} from {}", model_, traits.has_halves ? " in float16" : "",
                  traits.has_bytes ? " in int8" : "", best()),
      .field = target_.runtime};
  for (const Move& move : kMoves) {
    if (move.stage != stage || !move.applies(traits)) continue;
    moves.push_back(&move);
    question.field += cat(" {}", move.name);
  }
  if (traits.is_lossy) question.field += " lossy";
  for (const Tensors& sample : guard_.test_set().timed) {
    for (const Tensor& tensor : sample) question.shapes.push_back(tensor.shape());
  }

  BankEntry entry = {.question = question, .choice = to_string(best())};
  if (std::optional<BankEntry> known = recall(question)) {
    if (known->choice != entry.choice) {
      try {
        Settings settings = parse_settings(known->choice);
        settings.range = best().range;
        steps.push_back(adopt("read_bank", "takes the settings that have won before", settings));
      } catch (const UnsupportedError&) {
        if (progress_.stopped()) throw;
        progress_.warn("skipped settings in the bank that this release does not know");
      }
    }
    if (known->choice == to_string(best()) && known->question == question) entry = *known;
  }

  for (size_t i = 0; i < moves.size(); ++i) {
    const Move& move = *moves[i];
    progress_.begin_share(move.name, until_percent, moves.size() - i);
    Settings settings = best();
    move.make(settings, traits);
    if (settings == best()) continue;
    // A CUDA graph is quick to try, as it reuses the engines.
    const double left = stage == Stage::kOperators ? budget_.total() : budget_.left(1);
    std::string why = obstacle_to(settings);
    if (why.empty() && entry.tried.contains(std::string(move.name))) why = "the bank has raced it";
    if (why.empty() && left == 0) why = "the budget leaves no time";
    if (!why.empty()) {
      steps.push_back(skipped(move.name, move.summary, std::move(why)));
      continue;
    }
    steps.push_back(
        attempt({.name = move.name, .summary = move.summary, .must_win = true}, settings));
    // One that failed, or was wrong with these weights, says nothing about the next model.
    const std::optional<Timing>& timing = steps.back().timing;
    if (!timing) continue;
    if (entry.tried.empty()) entry.seconds_before = timing->before_ms / 1e3;
    entry.seconds_after = (settings == best() ? timing->after_ms : timing->before_ms) / 1e3;
    entry.choice = to_string(best());
    entry.tried.emplace(move.name);
    entry.effort = budget_.total();
    entry.saved_at = 0;
    bank_.overwrite({&entry, 1});
  }
}

}  // namespace burnish::gpu
