#include "optimize/workspace.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "optimize/report_view.h"

namespace burnish {
namespace {

namespace fs = std::filesystem;

constexpr double kSecondsBetweenSaves = 0.5;
// Jobs of one model and kind, running or interrupted, that one folder can hold.
constexpr int kMaxSlots = 1000;
// In the order of Stages.
constexpr std::string_view kKinds[] = {"optimize", "subgraphs", "operators"};
constexpr std::string_view kCommands[] = {"optimize", "tune --job_type=1", "tune --job_type=2"};

// By content, so that a model may be moved but not swapped.
std::string digest_of(const ModelInfo& model) {
  uint64_t digest = 0;
  for (const std::string& path : model.files) {
    const auto file = MappedFile::open(path);
    digest = XXH3_64bits_withSeed(file->bytes().data(), file->bytes().size(), digest);
  }
  return cat("{:016x}", digest);
}

std::string prefix_of(const std::string& digest, size_t kind) {
  return cat("{}-{}-", digest, kKinds[kind]);
}

std::optional<Workspace::Job> read_job(const std::string& folder) {
  std::ifstream file(folder + "/job.txt");
  Workspace::Job job;
  file >> job.budget >> job.spent;
  std::getline(file.ignore(), job.settings);
  std::getline(file, job.model);
  return file && job.budget >= 0 && job.spent >= 0 ? std::optional(job) : std::nullopt;
}

std::vector<fs::path> list_folder(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    paths.push_back(entry->path());
  }
  return paths;
}

// The names in `root` that hold a job, the most recent first.
std::vector<std::string> list_jobs(const std::string& root) {
  std::multimap<fs::file_time_type, std::string, std::greater<>> by_time;
  std::error_code ignored;
  for (const fs::path& path : list_folder(root)) {
    if (!read_job(path)) continue;
    by_time.emplace(fs::last_write_time(path / "job.txt", ignored), path.filename());
  }
  std::vector<std::string> names;
  for (const auto& entry : by_time) names.push_back(entry.second);
  return names;
}

[[noreturn]] void refuse_to_resume(const std::string& root, const std::vector<std::string>& names,
                                   const std::string& digest, const std::string& title) {
  if (names.empty()) {
    fail(
        "there is no interrupted job to resume in {}; go to the folder where it ran, or start "
        "afresh without --resume (--reload)",
        root);
  }
  std::set<std::string> others;
  for (const std::string& name : names) {
    for (size_t kind = 0; kind < std::size(kKinds); ++kind) {
      if (!name.starts_with(prefix_of(digest, kind))) continue;
      fail("the interrupted job of {} in {} was 'burnish {}'; resume it with that command", title,
           root, kCommands[kind]);
    }
    others.insert(read_job(cat("{}/{}", root, name)).value_or(Workspace::Job()).model);
  }
  fail(
      "{} belongs to another model, {}, whose contents differ from those of {}; resume with that "
      "model, or start afresh without --resume (--reload)",
      root, join(others, " and "), title);
}

}  // namespace

Workspace::Workspace(std::string folder) : folder_(std::move(folder)) {}

Workspace::~Workspace() {
  if (lock_ >= 0) close(lock_);
}

// False if another job has the folder, or has just removed it.
bool Workspace::try_lock() {
  std::error_code ignored;
  if (fs::is_symlink(folder_, ignored)) return false;
  lock_ = open((folder_ + "/lock").c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
  if (lock_ < 0 && errno == ENOENT) return false;
  if (lock_ < 0) fail("{}: cannot be written: {}", folder_, std::strerror(errno));
  if (flock(lock_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return false;
  struct stat status = {};
  return fstat(lock_, &status) == 0 && status.st_nlink > 0;
}

void Workspace::save() const {
  AtomicFile file(folder_ + "/job.txt");
  file.write(cat("{}\n{}\n{}\n{}\n", job_.budget, job_.spent, job_.settings, job_.model));
  file.commit();
}

std::unique_ptr<Workspace> Workspace::start(const std::string& root, const ModelInfo& model,
                                            Stages stages, const std::string& settings,
                                            double budget, Progress& progress) {
  const std::string prefix = prefix_of(digest_of(model), static_cast<size_t>(stages));
  std::unique_ptr<Workspace> workspace;
  try {
    for (int slot = 1; slot <= kMaxSlots && !workspace; ++slot) {
      const std::string folder = cat("{}/{}{}", root, prefix, slot);
      std::error_code error;
      fs::create_directories(folder, error);
      // A job that finishes may take the empty root away at any moment.
      if (error && error != std::errc::no_such_file_or_directory) {
        fail("{}: cannot be made: {}", root, error.message());
      }
      if (read_job(folder)) continue;
      std::unique_ptr<Workspace> candidate(new Workspace(folder));
      if (candidate->try_lock()) workspace = std::move(candidate);
    }
    if (!workspace) fail("{}: has no room for another job", root);

    std::error_code ignored;
    fs::remove_all(workspace->checkpoints(), ignored);
    workspace->job_ = {.budget = budget, .model = title_of(model), .settings = settings};
    workspace->save();
    return workspace;
  } catch (const Error& error) {
    if (workspace) workspace->remove();
    progress.warn(cat("{}; if this job is interrupted, it cannot be resumed", error.what()));
    return nullptr;
  }
}

std::unique_ptr<Workspace> Workspace::resume(const std::string& root, const ModelInfo& model,
                                             Stages stages, const std::string& settings) {
  const std::string digest = digest_of(model);
  const std::vector<std::string> names = list_jobs(root);
  bool is_running = false;
  std::set<std::string> other_settings;
  for (const std::string& name : names) {
    if (!name.starts_with(prefix_of(digest, static_cast<size_t>(stages)))) continue;
    const std::string folder = cat("{}/{}", root, name);
    if (const std::optional<Job> job = read_job(folder); job && job->settings != settings) {
      other_settings.insert(job->settings);
      continue;
    }
    std::unique_ptr<Workspace> workspace(new Workspace(folder));
    if (!workspace->try_lock()) {
      is_running = true;
    } else if (const std::optional<Job> job = read_job(workspace->folder_)) {
      workspace->job_ = *job;
      return workspace;
    }
  }
  if (is_running) {
    fail("the job of {} in {} is still running; wait for it, or stop it", title_of(model), root);
  }
  if (!other_settings.empty()) {
    fail(
        "the interrupted job of {} in {} had other settings; repeat its command, or start afresh "
        "without --resume (--reload)\n  then: {}\n  now:  {}",
        title_of(model), root, join(other_settings, "\n  or:   "), settings);
  }
  refuse_to_resume(root, names, digest, title_of(model));
}

void Workspace::record_spent(double seconds) {
  job_.spent = seconds;
  if (since_saved_.seconds() < kSecondsBetweenSaves) return;
  since_saved_ = {};
  try {
    save();
  } catch (const Error&) {
    // The last figure stands, so a job that resumes only gets more time.
  }
}

void Workspace::remove() {
  // The lock goes last, so that no new job takes the folder while it is being emptied.
  std::error_code ignored;
  for (const fs::path& path : list_folder(folder_)) {
    if (path.filename() != "lock") fs::remove_all(path, ignored);
  }
  unlink((folder_ + "/lock").c_str());
  rmdir(folder_.c_str());
  rmdir(fs::path(folder_).parent_path().c_str());
}

void Workspace::finish() {
  const std::string prefix = folder_.substr(0, folder_.rfind('-') + 1);
  for (const fs::path& path : list_folder(fs::path(folder_).parent_path())) {
    if (path == folder_ || !path.string().starts_with(prefix)) continue;
    if (read_job(path).value_or(job_).settings != job_.settings) continue;
    try {
      if (Workspace other(path); other.try_lock()) other.remove();
    } catch (const Error&) {
      // It is another user's.
    }
  }
  remove();
}

}  // namespace burnish
