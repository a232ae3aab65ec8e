// The command line, as plain data.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "burnish/optimize.h"
#include "cli/arguments_service.h"
#include "optimize/stages.h"

namespace burnish::cli {

enum class Command : uint8_t {
  kOptimize,
  kTune,
  kConvert,
  kExport,
  kRun,
  kInspect,
  kProfile,
  kBank,
  kService
};
enum class OutputFormat : uint8_t { kNpy, kBin, kTxt };
enum class ReportFormat : uint8_t { kJson, kHtml };

struct ReportFile {
  std::string path;
  ReportFormat format;
};

struct ProfileFiles {
  std::optional<std::string> json;
  std::optional<std::string> html;
  std::optional<std::string> trace;
};

enum class BankAction : uint8_t { kList, kMerge, kPrune };

struct BankArguments {
  BankAction action = BankAction::kList;
  bool entries = false;
  std::vector<std::string> sources;
  bool other_machines = false;
  std::optional<double> older_than_days;
};

struct Arguments {
  Command command = Command::kOptimize;
  std::string model;
  std::optional<Framework> framework;
  // A file for optimize, tune, convert and export, a folder for run.
  std::optional<std::string> output;
  // All but the data and the callbacks.
  Options options;
  std::optional<std::string> test_data;
  std::optional<std::string> calib_data;
  std::optional<std::string> shape_file;  // That --tensor-info named.
  bool names_device = false;              // If not, run and profile take an offline model's own.
  bool progress = true;
  std::vector<ReportFile> reports;
  SaveOptions saving;

  // For optimize and tune.
  Stages stages = Stages::kBoth;
  bool resume = false;
  std::optional<double> budget;  // If it is given, since a resumed job has its own default.

  // For run.
  std::vector<std::string> input_files;
  OutputFormat output_format = OutputFormat::kNpy;
  int loop = 1;

  // For inspect.
  bool json = false;
  bool graph = false;
  bool shapes = false;

  ProfileFiles profile;
  BankArguments bank;
  ServiceArguments service;

  Source source() const { return {model, framework}; }
};

// With the data read, and notices shown.
Options options_of(const Arguments& arguments);

// The command line makes no sense, whatever the files hold.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Nothing if it was a request for help or the version, which has been answered.
std::optional<Arguments> parse_arguments(int argc, const char* const* argv);

}  // namespace burnish::cli
