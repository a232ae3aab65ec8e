// Lowering's decisions for one graph, and where each of them stands. Answering one may bring up
// others or make them moot, so the list is drawn up again after every change.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tune/duel.h"

namespace burnish {

// One decision, wherever in the graph it comes up.
struct Dispute {
  std::string key;
  std::vector<std::string_view> options;
  Origin origin;
  int count = 0;    // Of places. 0 while it is moot.
  size_t span = 0;  // How many nodes it is about, at one of them.
  // All that is lowered together with those places.
  Footprint footprint;

  std::string given;  // The option that would hold without an answer.
  Precedent precedent;
  BankEntry entry;  // The present answer.
  bool raced = false;

  std::optional<std::string_view> next_option() const;
};

class Docket {
 public:
  // Takes the answers that the bank and the checkpoints have.
  Docket(Stint& stint, const Program& program);

  // Stamped.
  const Graph& graph() const { return graph_; }
  std::map<std::string, Dispute>& disputes() { return disputes_; }

  // Puts the disputes' present answers in the stint's schedule, and finds what follows from them.
  void update();

 private:
  bool review();
  Dispute open(const Decision& decision, const std::vector<Decision>& sized);

  Stint& stint_;
  int threads_;
  Graph graph_;
  // The same graph at the sizes of the largest sample, with the same answers. The bank knows a
  // decision by the key that it has here.
  Graph sized_graph_;
  Schedule sized_schedule_;
  std::map<std::string, std::string> sized_keys_;
  std::map<std::string, Dispute> disputes_;  // By key.
};

}  // namespace burnish
