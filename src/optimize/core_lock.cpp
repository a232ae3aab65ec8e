#include "optimize/core_lock.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <set>
#include <stdexcept>
#include <utility>

#include "base/cpu.h"
#include "base/format.h"
#include "base/user.h"
#include "optimize/words.h"

namespace burnish {
namespace {

constexpr useconds_t kPollMicroseconds = 50'000;
constexpr size_t kMaxNote = 512;

// A job that another's callback starts, in the same thread or a fork of it, would wait for ever.
thread_local int jobs_in_this_thread = 0;

// A forked child shares its parent's locks, and would keep them after the parent is killed. So the
// open lock files are listed here, and a child closes them.
class OpenFiles {
 public:
  static OpenFiles& all() {
    static OpenFiles& files = *new OpenFiles;  // Jobs may outlive the static destructors.
    return files;
  }

  int open(int folder, const std::string& name, int flags) {
    const std::lock_guard lock(mutex_);
    const int file =
        openat(folder, name.c_str(), flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666);
    if (file >= 0) files_.insert(file);
    return file;
  }

  void close(int file) {
    const std::lock_guard lock(mutex_);
    files_.erase(file);
    ::close(file);
  }

 private:
  OpenFiles() {
    pthread_atfork([] { all().mutex_.lock(); }, [] { all().mutex_.unlock(); },
                   [] {
                     for (const int file : all().files_) ::close(file);
                     all().files_.clear();
                     all().mutex_.unlock();
                   });
  }

  std::mutex mutex_;
  std::set<int> files_;
};

// Not the standard Error, which a progress callback may throw too.
class Unusable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Not TMPDIR, which differs between users.
std::string lock_folder() {
  const char* chosen = std::getenv("BURNISH_LOCK_DIR");
  return chosen && *chosen != '\0' ? chosen : "/tmp/burnish-locks";
}

int open_folder(const std::string& path) {
  const bool is_new = mkdir(path.c_str(), 0777) == 0;
  const int folder = OpenFiles::all().open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
  if (folder < 0) throw Unusable(std::strerror(errno));
  if (is_new) fchmod(folder, 01777);
  return folder;
}

// In a sticky folder, Linux may refuse O_CREAT on another user's file, so that is tried apart.
int open_lock_file(int folder, const std::string& name) {
  int file = OpenFiles::all().open(folder, name, O_RDWR | O_CREAT | O_EXCL);
  if (file >= 0) fchmod(file, 0666);
  if (file < 0) file = OpenFiles::all().open(folder, name, O_RDWR);
  if (file < 0 && errno == EACCES) file = OpenFiles::all().open(folder, name, O_RDONLY);
  if (file < 0) throw Unusable(cat("{}: {}", name, std::strerror(errno)));
  return file;
}

// With a second name, it may be anybody's file, which the note would overwrite.
bool is_plain_file(int file) {
  struct stat status = {};
  return fstat(file, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 1;
}

// The note is a courtesy: the lock works without it.
void write_note(int file, std::string_view note) {
  if (ftruncate(file, 0) != 0) return;
  [[maybe_unused]] const ssize_t written = pwrite(file, note.data(), note.size(), 0);
}

std::string read_note(int file) {
  char note[kMaxNote];
  const ssize_t size = pread(file, note, sizeof note, 0);
  return size > 0 ? visible({note, static_cast<size_t>(size)}) : "another job";
}

bool try_lock(int file) {
  if (flock(file, LOCK_EX | LOCK_NB) == 0) return true;
  if (errno != EWOULDBLOCK && errno != EINTR) throw Unusable(std::strerror(errno));
  return false;
}

}  // namespace

CoreLock::CoreLock() : owner_(getpid()) { ++jobs_in_this_thread; }

// It delegates, so that the destructor runs if the wait is interrupted.
CoreLock::CoreLock(const std::string& model, Progress& progress) : CoreLock() {
  if (jobs_in_this_thread > 1) return;
  const std::string note = cat("user {}, pid {}, model {}", user_name(), owner_, model);
  const std::string path = lock_folder();
  try {
    folder_ = open_folder(path);
    for (const int core : allowed_cores()) take(core, note, progress);
  } catch (const Unusable& error) {
    progress.warn(
        cat("the lock folder {} cannot be used ({}), so other tuners may disturb this "
            "one; remove it, or set BURNISH_LOCK_DIR",
            path, error.what()));
  }
}

void CoreLock::take(int core, const std::string& note, Progress& progress) {
  const std::string name = cat("core-{}.lock", core);
  const int file = files_.emplace_back(open_lock_file(folder_, name));
  if (!is_plain_file(file)) throw Unusable(name + " is not a plain file");

  std::string announced;
  while (!try_lock(file)) {
    // The pause comes first, so that a new holder has had time to write its note.
    usleep(kPollMicroseconds);
    progress.begin("wait_for_cores", 0);
    if (try_lock(file)) break;
    if (const std::string holder = read_note(file); std::exchange(announced, holder) != holder) {
      progress.tell(cat("waiting for another tuner to finish on core {}: {}", core, holder));
    }
  }
  ++locked_;
  write_note(file, note);
}

CoreLock::~CoreLock() {
  --jobs_in_this_thread;
  if (getpid() != owner_) return;  // The fork closed them.
  // The first goes last, or the next job would at once have to wait for the second.
  for (size_t i = files_.size(); i-- > 0;) {
    if (i < locked_) write_note(files_[i], "");
    OpenFiles::all().close(files_[i]);
  }
  if (folder_ >= 0) OpenFiles::all().close(folder_);
}

}  // namespace burnish
