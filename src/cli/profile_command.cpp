// `burnish profile`: where the time goes, and advice.
#include <memory>
#include <utility>

#include "base/format.h"
#include "cli/commands.h"
#include "cli/destinations.h"
#include "cli/terminal.h"
#include "optimize/gpu/job.h"
#include "optimize/words.h"
#include "profile/profiler.h"

namespace burnish::cli {
namespace {

struct Document {
  const std::optional<std::string>& path;
  std::string_view role;
  std::string (Profile::*write)() const;
};

}  // namespace

void profile_command(const Arguments& arguments) {
  Options options = options_of(arguments);
  // The summary has the warnings.
  options.notice = [](Notice kind, std::string_view message) {
    if (kind == Notice::kNote) show_notice(kind, message);
  };
  auto display = std::make_unique<ProgressDisplay>();
  if (arguments.progress) {
    options.progress = [&](int percent, std::string_view phase) { display->show(percent, phase); };
  }
  OpenedSource source = open_source(arguments.source(), options);
  if (arguments.names_device) {
    Progress progress({.notice = show_notice});
    gpu::leave_gpu(source, options, progress);
  }

  const ProfileFiles& files = arguments.profile;
  const Document documents[] = {{files.json, "the profile's JSON", &Profile::to_json},
                                {files.html, "the profile's page", &Profile::to_html},
                                {files.trace, "the trace", &Profile::to_trace}};
  Destinations destinations = protecting_inputs(arguments, source.info.files);
  for (const Document& document : documents) {
    if (document.path) destinations.claim(*document.path, document.role);
  }

  const Profile profile = run_profile(std::move(source), options);
  display.reset();
  const DeferInterrupt defer;
  std::string written;
  for (const Document& document : documents) {
    if (!document.path) continue;
    write_file(*document.path, (profile.*document.write)());
    written += cat("Wrote {}\n", visible(*document.path));
  }
  print(profile.to_text(wants_color()) + (written.empty() ? "" : "\n" + written));
}

}  // namespace burnish::cli
