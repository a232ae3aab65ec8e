// Between a model and the bank: how a model's work is put as a question that other models share,
// and how an answer goes into a schedule.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lower/decider.h"
#include "tune/bank.h"
#include "tune/search.h"

namespace burnish {

// In a question's shapes, a size that is open, and the only size of a shape whose rank is open too.
constexpr int64_t kOpenSize = -1;
constexpr int64_t kOpenRank = -2;

// Whether `shapes` agree with all that is not open in `pattern`.
bool fits(std::span<const Shape> shapes, std::span<const Shape> pattern);

// Which option to take, at the sizes in the decision's key.
Question decision_question(const Decision& decision, int threads);

// These three have the shapes of the site, which a workload's may replace.

// Which of `tactics` to use, and in which variant.
Question algorithm_question(const Site& site, const std::vector<const Tactic*>& tactics,
                            int threads);
// How to pack for the algorithm of `given`, and with which params.
Question packing_question(const Site& site, const Candidate& given, int threads);
// Which params to use with the packing of `given`, which another shape has decided.
Question params_question(const Site& site, const Candidate& given, int threads);

// Whether the field names a tactic, or a version of one, that is not among `tactics`.
bool is_outdated(const Question& question, std::span<const Tactic* const> tactics);

// The entry's choice with a packing that is valid at `site`, if it is one of `tactics`.
std::optional<Candidate> candidate_of(const BankEntry& entry, const Site& site,
                                      const std::vector<const Tactic*>& tactics);

// `schedule`, to be added to for `machine`. What was timed on another kind is dropped.
Schedule for_machine(Schedule schedule, int threads, const std::string& machine = machine_key());

// Makes the site use `chosen`'s algorithm. What was tuned for another one goes.
void set_algorithm(Schedule& schedule, const Site& site, const Candidate& chosen);
// Makes the site use `chosen` at these shapes. What was tuned for another packing goes.
void set_kernel(Schedule& schedule, const Site& site, const Candidate& chosen,
                const std::vector<Shape>& shapes);

bool same_algorithm(const Candidate& a, const Candidate& b);

}  // namespace burnish
