// A deployed model under its name: a bounded queue in front of as many runs as there are cores.
#pragma once

#include <array>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/timer.h"
#include "burnish/model.h"
#include "service/support/files.h"

namespace burnish::service {

// A loaded model maps its file, so a write to that would end the whole server. This loads a copy
// that has no name, made in `folder`, or else the file itself if no copy can be made.
Model load_privately(const fs::path& path, const fs::path& folder, int threads = 0);

// One version of an endpoint's model. A request keeps the one that it began with.
class Version {
 public:
  Version(int64_t number, Model model) : number(number), model(std::move(model)) {}

  std::vector<Tensor> run(std::span<const Tensor> inputs);

  const int64_t number;
  const Model model;

 private:
  std::mutex mutex_;
  std::vector<Context> idle_;
};

struct Traffic {
  // The upper ends, in seconds.
  static constexpr std::array kBuckets = {1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025,
                                          0.05, 0.1,    0.25, 0.5,  1.0,    2.5,  5.0,  10.0};

  int64_t answered = 0;
  int64_t failed = 0;
  int64_t refused = 0;
  int64_t in_flight = 0;
  // Of those answered.
  double seconds = 0;
  std::array<int64_t, kBuckets.size()> within = {};
};

class Endpoint {
 public:
  // A request, from its head to its answer. It counts as failed unless it is said to succeed.
  class Ticket {
   public:
    // Refuses with 429 if the queue is full.
    explicit Ticket(Endpoint& endpoint);
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;
    ~Ticket();

    // Waits for its turn, first come first served.
    std::vector<Tensor> run(Version& version, std::span<const Tensor> inputs);
    void succeed() { has_succeeded_ = true; }

   private:
    Endpoint& endpoint_;
    Timer timer_;
    bool has_succeeded_ = false;
  };

  // `queue` is how many requests may wait.
  Endpoint(std::shared_ptr<Version> version, int queue);

  std::shared_ptr<Version> version() const;
  void replace(std::shared_ptr<Version> version);
  Traffic traffic() const;

 private:
  class Turn;

  mutable std::mutex mutex_;
  std::shared_ptr<Version> version_;
  int idle_cores_;
  int capacity_;
  std::deque<Turn*> waiting_;
  Traffic traffic_;
};

class Endpoints {
 public:
  using ByName = std::map<std::string, std::shared_ptr<Endpoint>, std::less<>>;

  // Throws unless `name` can stand in a URL and a metric's label as it is.
  static void check_name(std::string_view name);

  explicit Endpoints(int queue) : queue_(queue) {}

  // Adds an endpoint, or swaps its model.
  void put(const std::string& name, int64_t version, Model model);
  void remove(const std::string& name);
  // Null if there is none.
  std::shared_ptr<Endpoint> find(std::string_view name) const;
  ByName all() const;

 private:
  mutable std::mutex mutex_;
  int queue_;
  ByName endpoints_;
};

}  // namespace burnish::service
