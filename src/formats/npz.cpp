#include "formats/npz.h"

#include <zip.h>

#include <memory>
#include <set>

#include "base/error.h"
#include "base/memory.h"
#include "formats/npy.h"

namespace burnish {
namespace {

// The most that deflate can expand. An archive that claims more is lying about its sizes.
constexpr uint64_t kMaxExpansion = 1032;
constexpr std::string_view kSuffix = ".npy";

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

[[noreturn]] void damaged(std::string_view reason) {
  fail("the .npz archive is truncated or damaged ({}); save it again", reason);
}

Archive open_archive(std::string_view bytes) {
  zip_error_t error;
  zip_error_init(&error);
  const std::unique_ptr<zip_error_t, decltype(&zip_error_fini)> cleanup(&error, zip_error_fini);
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, &error);
  Archive archive(source ? zip_open_from_source(source, ZIP_RDONLY, &error) : nullptr, zip_discard);
  if (!archive) {
    zip_source_free(source);
    damaged(zip_error_strerror(&error));
  }
  return archive;
}

Tensor read_array(zip_t* archive, const zip_stat_t& entry) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      zip_fopen_index(archive, entry.index, 0), zip_fclose);
  if (!file) damaged(zip_strerror(archive));
  // Reading on to the end is what checks the checksum, and finds an entry longer than it claims.
  const std::shared_ptr<char> bytes = allocate_array<char>(entry.size + 1);
  uint64_t size = 0;
  while (const int64_t count = zip_fread(file.get(), bytes.get() + size, entry.size + 1 - size)) {
    if (count < 0) damaged(zip_file_strerror(file.get()));
    size += count;
  }
  if (size != entry.size) damaged("an array is not of the size that it claims");
  return parse_npy({bytes.get(), size}, bytes);
}

// What archivers add when people zip arrays by hand.
bool is_clutter(std::string_view name) {
  return name.ends_with('/') || name.starts_with("__MACOSX/") || name.ends_with(".DS_Store");
}

}  // namespace

std::vector<NamedTensor> parse_npz(std::string_view bytes) {
  const Archive archive = open_archive(bytes);
  uint64_t room = bytes.size() * kMaxExpansion;
  std::vector<NamedTensor> tensors;
  std::set<std::string_view> names;
  for (int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    zip_stat_t entry;
    if (zip_stat_index(archive.get(), index, 0, &entry) != 0) damaged(zip_strerror(archive.get()));
    std::string_view name = entry.name;
    if (is_clutter(name)) continue;
    if (!name.ends_with(kSuffix)) {
      fail("the archive holds '{}', which is no NumPy array; save the data with numpy.savez", name);
    }
    name.remove_suffix(kSuffix.size());
    if (!names.insert(name).second) fail("the archive holds two arrays named '{}'", name);
    if (entry.size > room) damaged("it claims more data than it can hold");
    room -= entry.size;
    try {
      tensors.push_back({std::string(name), read_array(archive.get(), entry)});
    } catch (const Error&) {
      rethrow_with_context(cat("'{}'", name));
    }
  }
  if (tensors.empty()) fail("the archive holds no arrays; use numpy.savez(path, name=array)");
  return tensors;
}

}  // namespace burnish
