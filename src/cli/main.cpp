// The `burnish` command. docs/command-line.md is its manual.
#include <csignal>
#include <new>

#include "base/format.h"
#include "cli/commands.h"
#include "cli/terminal.h"

namespace burnish::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kUsage = 2;

void dispatch(const Arguments& arguments) {
  switch (arguments.command) {
    case Command::kOptimize:
      return optimize_command(arguments);
    case Command::kTune:
      return tune_command(arguments);
    case Command::kConvert:
    case Command::kExport:
      return convert_command(arguments);
    case Command::kRun:
      return run_command(arguments);
    case Command::kInspect:
      return inspect_command(arguments);
    case Command::kProfile:
      return profile_command(arguments);
    case Command::kBank:
      return bank_command(arguments);
    case Command::kService:
      return arguments.service.command(arguments.service);
  }
}

int run(int argc, const char* const* argv) {
  exit_on_interrupt();
  // A file that outgrows the limit is then an error like a full disk, rather than a sudden death.
  std::signal(SIGXFSZ, SIG_IGN);
  // The wheel starts this from Python, which leaves it ignored.
  std::signal(SIGPIPE, SIG_DFL);
  try {
    if (const std::optional<Arguments> arguments = parse_arguments(argc, argv))
      dispatch(*arguments);
    return 0;
  } catch (const UsageError& error) {
    complain("error", cat("{}\nRun with --help for the commands and their flags.", error.what()));
    return kUsage;
  } catch (const std::bad_alloc&) {
    complain("error", "out of memory; try smaller inputs or a larger machine");
  } catch (const std::exception& error) {
    complain("error", error.what());
  }
  return kFailed;
}

}  // namespace
}  // namespace burnish::cli

int main(int argc, char** argv) { return burnish::cli::run(argc, argv); }
