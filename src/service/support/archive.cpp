#include "service/support/archive.h"

#include <sys/stat.h>
#include <zip.h>

#include <memory>
#include <vector>

#include "service/support/refusal.h"

namespace burnish::service {
namespace {

using Zip = std::unique_ptr<zip_t, decltype(&zip_discard)>;

Zip open_zip(const fs::path& path, int flags) {
  int code = 0;
  Zip zip(zip_open(path.c_str(), flags, &code), zip_discard);
  if (zip) return zip;
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string reason = zip_error_strerror(&error);
  zip_error_fini(&error);
  fail("{} cannot be opened as a zip archive: {}", path.filename().string(), reason);
}

bool is_link_entry(zip_t* zip, zip_uint64_t index) {
  zip_uint8_t system = 0;
  zip_uint32_t attributes = 0;
  zip_file_get_external_attributes(zip, index, 0, &system, &attributes);
  return system == ZIP_OPSYS_UNIX && S_ISLNK(attributes >> 16);
}

// Calls visit(name, pieces) for each file.
template <class Visit>
void for_each_entry(zip_t* zip, const Visit& visit) {
  std::vector<char> buffer(size_t{1} << 16);
  for (zip_int64_t index = 0; index < zip_get_num_entries(zip, 0); ++index) {
    const char* stated = zip_get_name(zip, index, 0);
    const std::string name = stated ? stated : "";
    // The second is what macOS adds to every archive.
    if (name.ends_with('/') || name.ends_with('\\') || name.starts_with("__MACOSX/")) continue;
    if (is_link_entry(zip, index)) fail("'{}' in the archive is a link; pack the file", name);
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(zip, index, 0),
                                                                  zip_fclose);
    if (!file) fail("'{}' in the archive cannot be read: {}", name, zip_strerror(zip));
    visit(name, [&] {
      const zip_int64_t size = zip_fread(file.get(), buffer.data(), buffer.size());
      if (size < 0) fail("'{}' in the archive is damaged: {}", name, zip_file_strerror(file.get()));
      return std::string_view(buffer.data(), size);
    });
  }
}

}  // namespace

void Allowance::spend(uint64_t more_bytes, size_t more_files) {
  if (more_files > files) refuse(kTooLarge, "there are more than {} files", kMaxFiles);
  if (more_bytes > bytes) refuse(kTooLarge, "the files are larger than the limit on uploads");
  bytes -= more_bytes;
  files -= more_files;
}

void unpack(const fs::path& archive, const fs::path& folder, Allowance& allowance) {
  const Zip zip = open_zip(archive, ZIP_RDONLY);
  // The stated sizes refuse an honest archive at once. The others are caught as they unpack.
  Allowance stated = allowance;
  for (zip_int64_t index = 0; index < zip_get_num_entries(zip.get(), 0); ++index) {
    zip_stat_t entry;
    if (zip_stat_index(zip.get(), index, 0, &entry) == 0) stated.spend(entry.size, entry.size > 0);
  }
  for_each_entry(zip.get(), [&](const std::string& name, const Pieces& pieces) {
    allowance.spend(0, 1);
    write_new_file(folder / inner_path(name), [&] {
      const std::string_view piece = pieces();
      allowance.spend(piece.size(), 0);
      return piece;
    });
  });
}

void add_folder(Contents& contents, const fs::path& name, const fs::path& folder) {
  if (!fs::exists(folder)) return;
  constexpr auto kOptions = fs::directory_options::follow_directory_symlink;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder, kOptions)) {
    if (entry.is_symlink() && entry.is_directory() &&
        is_within(fs::canonical(entry.path().parent_path()), fs::canonical(entry))) {
      fail("{}: is a link to a folder that holds it", entry.path().string());
    }
    if (entry.is_regular_file()) contents[name / entry.path().lexically_relative(folder)] = entry;
  }
}

void pack(const Contents& contents, const fs::path& archive) {
  Zip zip = open_zip(archive, ZIP_CREATE | ZIP_TRUNCATE);
  for (const auto& [name, path] : contents) {
    zip_source_t* source = zip_source_file(zip.get(), path.c_str(), 0, 0);
    const zip_int64_t index = source ? zip_file_add(zip.get(), name.c_str(), source, 0) : -1;
    if (index < 0) {
      zip_source_free(source);
      fail("{}: cannot be packed: {}", path.string(), zip_strerror(zip.get()));
    }
    zip_set_file_compression(zip.get(), index, ZIP_CM_STORE, 0);
  }
  if (zip_close(zip.get()) != 0) {
    refuse(kNoSpace, "the archive cannot be written: {}", zip_strerror(zip.get()));
  }
  static_cast<void>(zip.release());
}

std::map<std::string, std::string> unpack(std::string_view archive) {
  zip_source_t* source = zip_source_buffer_create(archive.data(), archive.size(), 0, nullptr);
  const Zip zip(zip_open_from_source(source, ZIP_RDONLY, nullptr), zip_discard);
  BURNISH_CHECK(zip);
  std::map<std::string, std::string> files;
  for_each_entry(zip.get(), [&](const std::string& name, const Pieces& pieces) {
    std::string& bytes = files[name];
    for (std::string_view piece = pieces(); !piece.empty(); piece = pieces()) bytes += piece;
  });
  return files;
}

}  // namespace burnish::service
