#include "tune/questions.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <sstream>
#include <utility>

#include "base/format.h"
#include "lower/binding.h"

namespace burnish {
namespace {

int64_t read_size(std::string_view text) {
  if (text == "...") return kOpenRank;
  int64_t size = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), size);
  return error == std::errc() && end == text.end() ? size : kOpenSize;
}

// Takes the sizes of "[batch,8]" from the front of `text`. A symbol may hold brackets and commas of
// its own, as "min(a,b)" does.
Shape take_shape(std::string_view& text) {
  Shape shape;
  size_t start = 1;
  size_t at = 1;
  for (int depth = 1; at < text.size() && depth > 0; ++at) {
    const char c = text[at];
    depth += (c == '[' || c == '(') - (c == ']' || c == ')');
    if (depth > 1 || (depth == 1 && c != ',')) continue;
    if (at > start) shape.push_back(read_size(text.substr(start, at - start)));
    start = at + 1;
  }
  text.remove_prefix(at);
  return shape;
}

// Parts a key into its types' sizes and the rest, which is then free of symbols.
Question split_key(std::string_view key, Stage stage, int threads) {
  Question question = {stage, threads};
  std::string& work = question.work;
  while (!key.empty()) {
    // The brackets of a type follow its name; those of an attribute do not.
    if (key[0] == '[' && !work.empty() && std::isalnum(static_cast<unsigned char>(work.back()))) {
      question.shapes.push_back(take_shape(key));
    } else {
      work += key[0];
      key.remove_prefix(1);
    }
  }
  return question;
}

Question site_question(const Site& site, Stage stage, int threads, std::string field) {
  Question question = split_key(kernel_key(site), stage, threads);
  // As a workload has them: one for each input, even if it is left out.
  question.shapes.clear();
  for (size_t i = 0; i < site.node.inputs.size(); ++i) {
    Shape& shape = question.shapes.emplace_back();
    if (!site.node.has_input(i)) continue;
    if (!site.input(i).shape) shape = {kOpenRank};
    for (const Dim& dim : site.input(i).shape.value_or(Dims())) {
      shape.push_back(dim.is_constant() ? dim.value() : kOpenSize);
    }
  }
  question.field = std::move(field);
  return question;
}

std::string versioned(const Tactic& tactic) { return cat("{}@{}", tactic.name, tactic.version); }

}  // namespace

bool fits(std::span<const Shape> shapes, std::span<const Shape> pattern) {
  const auto size_fits = [](int64_t size, int64_t wanted) {
    return wanted == kOpenSize || size == wanted;
  };
  return std::ranges::equal(shapes, pattern, [&](const Shape& shape, const Shape& wanted) {
    return wanted == Shape{kOpenRank} || std::ranges::equal(shape, wanted, size_fits);
  });
}

Question decision_question(const Decision& decision, int threads) {
  Question question = split_key(decision.key, Stage::kSubgraphs, threads);
  // In any order, since which is the default may depend on what is known of the sizes.
  question.field = join(std::set(decision.options.begin(), decision.options.end()), " ");
  return question;
}

Question algorithm_question(const Site& site, const std::vector<const Tactic*>& tactics,
                            int threads) {
  std::set<std::string> field;
  for (const Tactic* tactic : tactics) field.insert(versioned(*tactic));
  return site_question(site, Stage::kSubgraphs, threads, join(field, " "));
}

Question packing_question(const Site& site, const Candidate& given, int threads) {
  const Tactic& tactic = *given.tactic;
  return site_question(site, Stage::kOperators, threads,
                       spell_choice(versioned(tactic), variant_of(tactic, given.packing)));
}

Question params_question(const Site& site, const Candidate& given, int threads) {
  return site_question(site, Stage::kOperators, threads,
                       spell_choice(versioned(*given.tactic), given.packing));
}

bool is_outdated(const Question& question, std::span<const Tactic* const> tactics) {
  std::istringstream words(question.field);
  for (std::string word; words >> word;) {
    const auto is_named = [&](const Tactic* tactic) { return versioned(*tactic) == word; };
    if (word.find('@') != std::string::npos && std::ranges::none_of(tactics, is_named)) return true;
  }
  return false;
}

std::optional<Candidate> candidate_of(const BankEntry& entry, const Site& site,
                                      const std::vector<const Tactic*>& tactics) {
  const auto tactic = std::ranges::find(tactics, entry.choice, &Tactic::name);
  if (tactic == tactics.end()) return std::nullopt;
  return Candidate{*tactic, settle(packing_knobs(**tactic, site), entry.packing), entry.params};
}

Schedule for_machine(Schedule schedule, int threads, const std::string& machine) {
  if (schedule.machine != machine) {
    schedule = {.disabled = std::move(schedule.disabled), .machine = machine};
  }
  schedule.threads = threads;
  return schedule;
}

void set_algorithm(Schedule& schedule, const Site& site, const Candidate& chosen) {
  const Tactic& tactic = *chosen.tactic;
  schedule.kernels[kernel_key(site)] = {std::string(tactic.name), tactic.version,
                                        variant_of(tactic, chosen.packing)};
}

void set_kernel(Schedule& schedule, const Site& site, const Candidate& chosen,
                const std::vector<Shape>& shapes) {
  const Tactic& tactic = *chosen.tactic;
  KernelChoice& choice = schedule.kernels[kernel_key(site)];
  if (choice.tactic != tactic.name || choice.version != tactic.version ||
      choice.packing != chosen.packing) {
    choice = {std::string(tactic.name), tactic.version, chosen.packing};
  }
  std::erase_if(choice.shapes, [&](const TunedShape& tuned) { return tuned.inputs == shapes; });
  choice.shapes.push_back({shapes, chosen.params});
}

bool same_algorithm(const Candidate& a, const Candidate& b) {
  return a.tactic == b.tactic &&
         variant_of(*a.tactic, a.packing) == variant_of(*b.tactic, b.packing);
}

}  // namespace burnish
