#include "service/store/places.h"

#include <algorithm>

#include "service/support/refusal.h"

namespace burnish::service {

int64_t Listing::bytes() const {
  int64_t total = 0;
  for (const auto& [name, size] : files) total += size;
  return total;
}

fs::path Places::resolve(const fs::path& path) const {
  // Once is not enough: in "missing/../link", the first pass only drops "missing/..".
  std::error_code error;
  fs::path real = fs::weakly_canonical(path, error);
  if (!error) real = fs::weakly_canonical(real, error);
  if (!real.has_filename()) real = real.parent_path();
  if (!allows(error ? path.lexically_normal() : real)) {
    refuse(kForbidden, "{} is outside the folders that the operator allows with --root",
           path.string());
  }
  if (error) fail("{}: {}", path.string(), error.message());
  for (fs::path part = real; part.has_relative_path(); part = part.parent_path()) {
    if (fs::is_symlink(part, error)) fail("{} is a link that leads nowhere", part.string());
  }
  return real;
}

fs::path Places::find(const fs::path& path) const {
  if (path.empty()) fail("is empty");
  for (const fs::path& root : roots_) {
    fs::path real = resolve(root / path);
    if (fs::exists(real)) return real;
  }
  fail("{} does not exist on the server", path.string());
}

Listing Places::list(const fs::path& folder) const {
  Listing listing = {.folders = {fs::canonical(folder)}};
  // It may have been swapped for a link since it was registered.
  if (listing.folders[0] != folder) resolve(folder);
  std::vector<fs::path> trail = listing.folders;
  add_files(folder, "", trail, listing);
  return listing;
}

void Places::check(const fs::path& path) const {
  if (fs::is_directory(path)) {
    list(path);
  } else if (fs::canonical(path) != path) {
    resolve(path);
  }
}

bool Places::allows(const fs::path& real) const {
  const auto holds = [&](const fs::path& folder) { return is_within(real, folder); };
  return std::ranges::any_of(roots_, holds) && std::ranges::none_of(reserved_, holds);
}

// `trail` has the real folders that lead here, so that a link back to one can be left out.
void Places::add_files(const fs::path& folder, const fs::path& name, std::vector<fs::path>& trail,
                       Listing& listing) const {
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    std::error_code dangling;
    const fs::path real = fs::canonical(entry, dangling);
    if (dangling || std::ranges::count(trail, real) > 0) continue;
    if (std::ranges::count(reserved_, real) > 0) {
      refuse(kForbidden, "{} holds the service's home; give the model a folder of its own",
             trail[0].string());
    }
    if (entry.is_symlink()) resolve(entry);
    if (listing.files.size() >= kMaxFiles || listing.folders.size() >= kMaxFiles) {
      refuse(kTooLarge, "{} holds more than {} files; give the model a folder of its own",
             trail[0].string(), kMaxFiles);
    }

    const fs::path inner = name / entry.path().filename();
    if (entry.is_regular_file()) listing.files[inner] = static_cast<int64_t>(entry.file_size());
    if (!entry.is_directory()) continue;
    listing.folders.push_back(real);
    trail.push_back(real);
    add_files(entry, inner, trail, listing);
    trail.pop_back();
  }
}

}  // namespace burnish::service
