// One tuner at a time on each core, across users, since two would time each other.
//
// Each core has a file in a shared folder. A job takes flock() on those of its affinity mask, in
// ascending order so that no two jobs wait for each other, and writes its name in them. The system
// drops the locks of a process that dies, so none is ever stale.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "optimize/progress.h"

namespace burnish {

class CoreLock {
 public:
  // Waits for the cores, saying for whom, until the progress callback throws. Lock files that
  // cannot be used bring a warning and are left alone.
  CoreLock(const std::string& model, Progress& progress);
  CoreLock(const CoreLock&) = delete;
  CoreLock& operator=(const CoreLock&) = delete;
  ~CoreLock();

 private:
  CoreLock();

  void take(int core, const std::string& note, Progress& progress);

  pid_t owner_;
  int folder_ = -1;
  std::vector<int> files_;
  size_t locked_ = 0;  // The first so many of the files.
};

}  // namespace burnish
