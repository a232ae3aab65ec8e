#include "service/support/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "service/support/text.h"

namespace burnish::service {
namespace {

constexpr int kWatchMs = 50;
constexpr size_t kMaxLineBytes = size_t{1} << 16;

// One of a child's two streams.
class LinePipe {
 public:
  explicit LinePipe(std::function<void(std::string_view)> listener)
      : listener_(std::move(listener)) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) fail("a process cannot start: {}", std::strerror(errno));
    ours = Descriptor(ends[0]);
    theirs = Descriptor(ends[1]);
  }

  void read_some() {
    char buffer[4096];
    const ssize_t size = read(ours.get(), buffer, sizeof buffer);
    if (size <= 0) {
      ours = Descriptor();
      if (!line_.empty()) listener_(std::exchange(line_, ""));
      return;
    }
    for (const char c : std::string_view(buffer, size)) {
      if (c != '\n') line_ += c;
      if (c == '\n' || line_.size() == kMaxLineBytes) listener_(std::exchange(line_, ""));
    }
  }

  Descriptor ours;
  Descriptor theirs;

 private:
  std::function<void(std::string_view)> listener_;
  std::string line_;
};

std::vector<std::string> child_environment(const fs::path& folder) {
  std::vector<std::string> variables;
  for (char** each = environ; *each; ++each) {
    const std::string_view variable = *each;
    if (variable.starts_with("BURNISH_TOKEN=")) continue;
    if (folder.empty() || !variable.starts_with("TMPDIR=")) variables.emplace_back(variable);
  }
  if (!folder.empty()) variables.push_back("TMPDIR=" + folder.string());
  return variables;
}

std::vector<char*> c_strings(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  for (const std::string& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

// posix_spawn cannot tie a child's life to ours, and fork would copy the page tables of every
// deployed model.
pid_t spawn(const Invocation& invocation, int output, int errors) {
  const std::vector<std::string> environment = child_environment(invocation.folder);
  const std::vector<char*> arguments = c_strings(invocation.arguments);
  const std::vector<char*> variables = c_strings(environment);
  const Descriptor nothing = open_file("/dev/null", O_RDONLY);
  cpu_set_t cpus = {};
  for (const int cpu : invocation.cpus) CPU_SET(cpu, &cpus);
  sigset_t none;
  sigemptyset(&none);
  const pid_t parent = getpid();

  volatile int error = 0;
  const pid_t child = vfork();
  if (child == 0) {
    const bool is_ready =
        setpgid(0, 0) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
        dup2(nothing.get(), STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
        dup2(errors, STDERR_FILENO) >= 0 && sigprocmask(SIG_SETMASK, &none, nullptr) == 0 &&
        (invocation.folder.empty() || chdir(invocation.folder.c_str()) == 0) &&
        (invocation.cpus.empty() || sched_setaffinity(0, sizeof cpus, &cpus) == 0);
    if (is_ready) execve(arguments[0], arguments.data(), variables.data());
    error = errno;
    _exit(1);
  }
  if (child > 0 && error == 0) return child;
  const int cause = child < 0 ? errno : error;
  if (child > 0) waitpid(child, nullptr, 0);
  fail("{}: cannot be run: {}", invocation.arguments[0], std::strerror(cause));
}

class ProcessGroup {
 public:
  explicit ProcessGroup(pid_t leader) : leader_(leader) {}
  ProcessGroup(const ProcessGroup&) = delete;
  ProcessGroup& operator=(const ProcessGroup&) = delete;
  ~ProcessGroup() { end(); }

  // Leaves the leader a zombie, which keeps the group's id from being used again.
  bool has_ended() const {
    siginfo_t info = {};
    return waitid(P_PID, leader_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
  }

  int end() {
    int status = 0;
    if (leader_ == 0) return status;
    kill(-leader_, SIGKILL);
    waitpid(std::exchange(leader_, 0), &status, 0);
    return status;
  }

 private:
  pid_t leader_;
};

cpu_set_t own_cpus() {
  cpu_set_t cpus = {};
  BURNISH_CHECK(sched_getaffinity(0, sizeof cpus, &cpus) == 0);
  return cpus;
}

sigset_t stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  return signals;
}

}  // namespace

std::optional<int> run_process(const Invocation& invocation, const Listeners& listeners) {
  LinePipe output(listeners.output);
  LinePipe errors(listeners.errors);
  ProcessGroup group(spawn(invocation, output.theirs.get(), errors.theirs.get()));
  output.theirs = Descriptor();
  errors.theirs = Descriptor();
  while (listeners.is_wanted()) {
    const bool has_ended = group.has_ended();
    pollfd pipes[] = {{output.ours.get(), POLLIN}, {errors.ours.get(), POLLIN}};
    const int patience = has_ended ? 0 : output.ours || errors.ours ? kWatchMs : 1;
    if (poll(pipes, 2, patience) == 0 && has_ended) return group.end();
    if (pipes[0].revents != 0) output.read_some();
    if (pipes[1].revents != 0) errors.read_some();
  }
  return std::nullopt;
}

std::vector<int> parse_cpus(std::string_view list) {
  const cpu_set_t allowed = own_cpus();
  std::vector<int> cpus;
  for (const std::string_view range : split(list, ',')) {
    const std::vector<std::string_view> ends = split(range, '-');
    const std::optional<int64_t> first = whole_number(trimmed(ends.front()));
    const std::optional<int64_t> last = whole_number(trimmed(ends.back()));
    if (ends.size() > 2 || !first || !last || *first > *last) {
      fail("'{}' is not a list of CPUs; write it as 0,2-3", list);
    }
    for (int64_t cpu = *first; cpu <= *last; ++cpu) {
      if (cpu >= CPU_SETSIZE || !CPU_ISSET(cpu, &allowed)) fail("there is no CPU {} to use", cpu);
      cpus.push_back(static_cast<int>(cpu));
    }
  }
  return cpus;
}

void stay_off(const std::vector<int>& cpus) {
  cpu_set_t rest = own_cpus();
  for (const int cpu : cpus) CPU_CLR(cpu, &rest);
  if (CPU_COUNT(&rest) > 0) sched_setaffinity(0, sizeof rest, &rest);
}

void hold_stop_signals() {
  const sigset_t signals = stop_signals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

bool await_stop_signal(double seconds) {
  const sigset_t signals = stop_signals();
  const auto whole = static_cast<time_t>(seconds);
  const timespec patience = {whole,
                             static_cast<long>((seconds - static_cast<double>(whole)) * 1e9)};
  return sigtimedwait(&signals, nullptr, &patience) > 0;
}

}  // namespace burnish::service
