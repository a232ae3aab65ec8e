// Talking to the user. Results go to standard output, and all else to standard error.
#pragma once

#include <string>
#include <string_view>

#include "burnish/optimize.h"

namespace burnish::cli {

// Throws if standard output cannot take it, as when the disk is full.
void print(std::string_view text);
// Writes "<label>: <message>" to standard error, with control characters escaped.
void complain(std::string_view label, std::string_view message);
// The same for what a job has to say as it goes.
void show_notice(Notice kind, std::string_view message);
// Whether standard output is a terminal whose user has not asked for plain text.
bool wants_color();

// A bar on a terminal, and otherwise a line for each phase and every few percent.
class ProgressDisplay {
 public:
  ProgressDisplay();
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  // Clears the bar.
  ~ProgressDisplay();

  void show(int percent, std::string_view phase);

 private:
  bool is_bar_;
  int percent_ = 0;
  std::string phase_;
};

// Makes Ctrl-C end the process at once with status 130, even in the middle of a long kernel.
void exit_on_interrupt();
// Makes it also say that the job can be resumed.
void offer_to_resume(bool offer);

// Puts that off while it lives, so that a command's files are written together and none is left
// half done.
class DeferInterrupt {
 public:
  DeferInterrupt();
  DeferInterrupt(const DeferInterrupt&) = delete;
  DeferInterrupt& operator=(const DeferInterrupt&) = delete;
  ~DeferInterrupt();
};

}  // namespace burnish::cli
