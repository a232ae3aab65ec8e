#include "optimize/exported/exporter.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/scratch.h"

namespace burnish {

// A zip archive of the Python sources, which layer.cmake generates.
std::string_view exporter_archive();

namespace {

// The child finds the socket at 3 and the archive at 4. The working folder leaves its path, since
// it may be the model's, whose code must not run unasked.
constexpr const char* kStart =
    "import sys\n"
    "if sys.version_info < (3, 10): sys.exit('Python 3.10 or later is needed')\n"
    "sys.path[:] = ['/dev/fd/4'] + [each for each in sys.path if each]\n"
    "from _exporter.serve import main\n"
    "main(3, sys.argv.pop())";
constexpr int kSocketSlot = 3;
constexpr int kArchiveSlot = 4;
constexpr int kTickMs = 100;
constexpr int kPatienceMs = 3000;

// The child would otherwise fill the slots one over another.
Descriptor clear_of_slots(int number) {
  const Descriptor first(number);
  Descriptor moved(fcntl(number, F_DUPFD_CLOEXEC, kArchiveSlot + 1));
  if (!moved) fail("Python cannot be started: {}", std::strerror(errno));
  return moved;
}

bool wants_tracebacks() {
  const char* value = std::getenv("BURNISH_TRACEBACK");
  return value && *value != '\0' && std::string_view(value) != "0";
}

class Child {
 public:
  Child(std::string python, const int (&sockets)[2], std::function<void()> tick)
      : python_(std::move(python)),
        socket_(clear_of_slots(sockets[0])),
        log_(clear_of_slots(memfd_create("exporter log", MFD_CLOEXEC))),
        tick_(std::move(tick)) {
    const Descriptor other_end = clear_of_slots(sockets[1]);
    const char* scratch = scratch_.emplace().path().c_str();
    // The child makes it again once it is ready to remove it, as Ctrl-C ends this process at once.
    rmdir(scratch);
    const Descriptor archive = clear_of_slots(memfd_create("exporter", MFD_CLOEXEC));
    const std::string_view bytes = exporter_archive();
    if (write(archive.get(), bytes.data(), bytes.size()) != std::ssize(bytes)) {
      fail("Python cannot be started: {}", std::strerror(errno));
    }

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    const int output = wants_tracebacks() ? STDERR_FILENO : log_.get();
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    posix_spawn_file_actions_adddup2(&actions, other_end.get(), kSocketSlot);
    posix_spawn_file_actions_adddup2(&actions, archive.get(), kArchiveSlot);
    const char* const arguments[] = {python_.c_str(), "-c", kStart, scratch, nullptr};
    const int error = posix_spawnp(&process_, python_.c_str(), &actions, nullptr,
                                   const_cast<char* const*>(arguments), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) {
      fail(
          "this model is exported by Python, but '{}' cannot be run: {}; name an interpreter "
          "that has PyTorch with --python",
          python_, std::strerror(error));
    }
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { end(); }

  Message ask(const Message& request) {
    is_busy_ = true;
    send_number(request.size());
    for (const std::string& each : request) {
      send_number(each.size());
      send_bytes(each.data(), each.size());
    }
    Message reply(receive_number());
    for (std::string& each : reply) {
      each.resize(receive_number());
      receive_bytes(each.data(), each.size());
    }
    is_busy_ = false;
    return reply;
  }

 private:
  template <class Transfer>
  void repeat(size_t size, int16_t event, const Transfer& transfer) {
    for (size_t done = 0; done < size;) {
      pollfd wanted = {.fd = socket_.get(), .events = event};
      if (poll(&wanted, 1, kTickMs) <= 0) {
        tick_();
        continue;
      }
      const ssize_t count = transfer(done);
      if (count < 0 && (errno == EINTR || errno == EAGAIN)) continue;
      if (count <= 0) fail_with_last_words();
      done += count;
    }
  }

  void send_bytes(const void* data, size_t size) {
    repeat(size, POLLOUT, [&](size_t done) {
      return send(socket_.get(), static_cast<const char*>(data) + done, size - done,
                  MSG_NOSIGNAL | MSG_DONTWAIT);
    });
  }
  void receive_bytes(void* data, size_t size) {
    repeat(size, POLLIN, [&](size_t done) {
      return recv(socket_.get(), static_cast<char*>(data) + done, size - done, MSG_DONTWAIT);
    });
  }
  void send_number(uint64_t number) { send_bytes(&number, sizeof(number)); }
  uint64_t receive_number() {
    uint64_t number = 0;
    receive_bytes(&number, sizeof(number));
    return number;
  }

  // Gives it time to remove its files. Returns its status.
  int end() {
    int status = 0;
    if (process_ == 0) return status;
    const pid_t process = std::exchange(process_, 0);
    shutdown(socket_.get(), SHUT_RDWR);
    if (is_busy_) kill(process, SIGTERM);
    for (int waited = 0; waited < kPatienceMs; waited += kTickMs / 10) {
      if (waitpid(process, &status, WNOHANG) != 0) return status;
      poll(nullptr, 0, kTickMs / 10);
    }
    kill(process, SIGKILL);
    waitpid(process, &status, 0);
    return status;
  }

  [[noreturn]] void fail_with_last_words() {
    constexpr off_t kTail = 300;
    is_busy_ = false;
    const int status = end();
    if (WIFSIGNALED(status)) {
      fail("{} died as it exported the model ({}); {}", python_, strsignal(WTERMSIG(status)),
           WTERMSIG(status) == SIGKILL ? "memory may have run out"
                                       : "BURNISH_TRACEBACK=1 shows what it printed");
    }
    std::string tail(kTail, '\0');
    const off_t start = std::max<off_t>(0, lseek(log_.get(), 0, SEEK_END) - kTail);
    tail.resize(std::max<ssize_t>(0, pread(log_.get(), tail.data(), tail.size(), start)));
    tail.erase(tail.find_last_not_of('\n') + 1);
    tail.erase(0, tail.rfind('\n') + 1);
    fail("{} could not run the exporter{}; name an interpreter that has PyTorch with --python",
         python_, tail.empty() ? "" : cat(" ({})", tail));
  }

  std::string python_;
  Descriptor socket_;
  Descriptor log_;
  // For the child's files, which it cannot remove if it is killed or crashes.
  std::optional<Scratch> scratch_;
  std::function<void()> tick_;
  pid_t process_ = 0;
  bool is_busy_ = false;
};

}  // namespace

Exporter start_exporter(const std::string& python, std::function<void()> tick) {
  int sockets[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0) {
    fail("Python cannot be started: {}", std::strerror(errno));
  }
  const auto child =
      std::make_shared<Child>(python.empty() ? "python3" : python, sockets, std::move(tick));
  return [child](const Message& request) { return child->ask(request); };
}

}  // namespace burnish
