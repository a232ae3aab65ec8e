// What an interrupted job leaves for the one that resumes it. Each job has a folder of its own:
//
//   burnish_workspace/<digest of the model>-<kind of job>-<n>/
//     job.txt         the budget, the seconds spent, the model's name and the settings
//     lock            held while the job runs
//     checkpoints/    a bank, which the tuners write after every heat
//
// Like the bank, it only ever saves time: a job that cannot write it warns and goes on.
#pragma once

#include <memory>
#include <string>

#include "base/timer.h"
#include "burnish/report.h"
#include "optimize/progress.h"
#include "optimize/stages.h"

namespace burnish {

class Workspace {
 public:
  // Leaves the state of every other job alone. Gives null after a warning if `root` cannot be
  // written. `settings` is one line, for people, that differs between jobs which cannot stand in
  // for each other.
  static std::unique_ptr<Workspace> start(const std::string& root, const ModelInfo& model,
                                          Stages stages, const std::string& settings, double budget,
                                          Progress& progress);
  // Takes the last interrupted job of this model, kind and settings. Throws, saying what is there
  // instead.
  static std::unique_ptr<Workspace> resume(const std::string& root, const ModelInfo& model,
                                           Stages stages, const std::string& settings);

  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  // Leaves the state for another job to resume.
  ~Workspace();

  std::string checkpoints() const { return folder_ + "/checkpoints"; }
  double budget() const { return job_.budget; }
  double spent() const { return job_.spent; }
  // Cheap to call often: it writes a few times a second at most.
  void record_spent(double seconds);
  // The root goes too, if nothing else is in it.
  void remove();
  // For a job that has written its results: also removes the interrupted attempts at the same.
  void finish();

  struct Job {
    double budget = 0;
    double spent = 0;
    std::string model;
    std::string settings;
  };

 private:
  explicit Workspace(std::string folder);

  bool try_lock();
  void save() const;

  std::string folder_;
  int lock_ = -1;
  Job job_;
  Timer since_saved_;
};

}  // namespace burnish
