// Many contests at once, inside the running model. Each candidate then meets its weights as cold
// and its inputs as warm as they will really be, which no benchmark of a lone operator can arrange,
// and the budget goes where the model's time goes without anybody dividing it.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "tune/contest.h"

namespace burnish {

class Tournament {
 public:
  // A run of the model on `inputs` takes about `run_seconds`. All ends by `deadline`, on the
  // stint's clock.
  Tournament(Stint& stint, Session& session, std::span<const Tensor> inputs, double run_seconds,
             double deadline);

  // Whether there is time for a heat and the final.
  bool has_time() const;

  // The contest lasts as long as this does.
  const Contest& add(Contest::Terms terms);
  // Calls `after_heat` after each but the final. Returns false if there was no time for any.
  bool play(const std::function<void()>& after_heat);
  // Whether the contest ran out of candidates before the time did.
  bool is_exhausted(const Contest& contest) const;

 private:
  struct Seat {
    Contest* contest = nullptr;
    size_t index = 0;
    Workload workload;
  };
  using Turn = std::function<void(const Seat&, const Step&, const Buffers&)>;

  double seconds_to_spare() const;
  size_t start_heat();
  void play_rounds(size_t lanes, size_t rounds, double deadline);
  void finish_heat();
  void run_model(const Turn& turn);

  Stint& stint_;
  Session& session_;
  std::span<const Tensor> inputs_;
  double run_seconds_;
  double deadline_;
  double final_seconds_;
  std::vector<std::unique_ptr<Contest>> contests_;
  std::set<const Contest*> exhausted_;
  std::vector<Seat> seats_;  // By node.
  std::shared_ptr<std::byte> scratch_;
  size_t scratch_bytes_ = 0;
};

std::vector<Shape> input_shapes(const Workload& workload);

}  // namespace burnish
