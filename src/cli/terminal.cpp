#include "cli/terminal.h"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "base/error.h"
#include "optimize/words.h"

namespace burnish::cli {
namespace {

constexpr int kInterrupted = 130;
constexpr int kBarWidth = 30;
constexpr int kPercentPerLine = 5;
constexpr std::string_view kClearLine = "\r\x1b[K";

std::atomic<bool> deferring = false;
std::atomic<bool> interrupted = false;
std::atomic<bool> resumable = false;
std::atomic<bool> bar_is_shown = false;

bool is_terminal(int descriptor) {
  const char* kind = std::getenv("TERM");
  return isatty(descriptor) == 1 && !(kind && std::string_view(kind) == "dumb");
}

// Safe in a signal handler. If standard error is closed, there is nobody left to tell.
void tell(std::string_view text) {
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, text.data(), text.size());
}

void clear_bar() {
  if (bar_is_shown.exchange(false)) tell(kClearLine);
}

void exit_if_interrupted() {
  if (!interrupted || deferring) return;
  clear_bar();
  tell(resumable ? "Interrupted. To go on, repeat the command with --resume.\n" : "Interrupted.\n");
  _exit(kInterrupted);
}

}  // namespace

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    fail("standard output cannot be written: {}", std::strerror(errno));
  }
}

void complain(std::string_view label, std::string_view message) {
  clear_bar();
  tell(cat("{}: {}\n", label, visible_lines(message)));
}

void show_notice(Notice kind, std::string_view message) {
  complain(kind == Notice::kNote ? "note" : "warning", message);
}

bool wants_color() {
  const char* no_color = std::getenv("NO_COLOR");
  return is_terminal(STDOUT_FILENO) && !(no_color && *no_color != '\0');
}

ProgressDisplay::ProgressDisplay() : is_bar_(is_terminal(STDERR_FILENO)) {}

ProgressDisplay::~ProgressDisplay() { clear_bar(); }

void ProgressDisplay::show(int percent, std::string_view phase) {
  if (phase == phase_ && percent < percent_ + (is_bar_ ? 1 : kPercentPerLine)) return;
  percent_ = percent;
  phase_ = phase;
  if (!is_bar_) return tell(cat("[Progress] {}%, phase: {}.\n", percent, phase));
  bar_is_shown = true;
  tell(cat("{}[{:<{}}] {:3}% {}", kClearLine, std::string(percent * kBarWidth / 100, '#'),
           kBarWidth, percent, phase));
}

void exit_on_interrupt() {
  struct sigaction action = {};
  action.sa_flags = SA_RESTART;
  action.sa_handler = [](int) {
    interrupted = true;
    exit_if_interrupted();
  };
  sigaction(SIGINT, &action, nullptr);
}

void offer_to_resume(bool offer) { resumable = offer; }

DeferInterrupt::DeferInterrupt() { deferring = true; }

DeferInterrupt::~DeferInterrupt() {
  deferring = false;
  exit_if_interrupted();
}

}  // namespace burnish::cli
