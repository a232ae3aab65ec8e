// Reading files by mapping them, and writing them whole or not at all.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace burnish {

// A read-only view of a file. Tensors that point into it hold it as their owner.
//
// A mapping shows whatever is written into the file later, and touching what has been cut off ends
// the process. So a small file is read instead, and who keeps a large one calls expect_unchanged().
class MappedFile {
 public:
  // For a format that starts with a checksum of the rest: whether that holds.
  using IsWhole = bool (*)(std::string_view bytes);

  // Throws if the file is missing, unreadable or not a regular file.
  static std::shared_ptr<const MappedFile> open(const std::string& path, IsWhole is_whole = {});
  // The one whose mapping holds these bytes, or null. It lives as long as they do.
  static const MappedFile* holding(const void* data, size_t size);

  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return {static_cast<const char*>(data_), size_}; }
  // Gives the resident pages back to the system. They are read again if they are touched.
  void release_pages() const;
  // The same for some bytes, if they lie in any mapped file.
  static void release_pages(const void* data, size_t size);
  // Throws if the file has been written into. Removing it, or renaming another over it, is
  // harmless.
  void expect_unchanged() const;

 private:
  MappedFile() = default;

  void read(int descriptor);
  void map(int descriptor);

  std::string path_;
  void* data_ = nullptr;
  size_t size_ = 0;
  std::shared_ptr<std::byte> copy_;  // Null if it is mapped.

  std::pair<uint64_t, uint64_t> device_and_inode_;
  mutable std::atomic<int64_t> modified_ = 0;
  // These two tell a file that was only touched, or written again as it was.
  std::string head_;
  IsWhole is_whole_ = nullptr;
};

// Writes beside `path`, and moves the result there on commit(). Without one, nothing is left.
class AtomicFile {
 public:
  // Throws at once if `path` cannot be written, so making one is also the way to check.
  explicit AtomicFile(std::string path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(const void* data, size_t size);
  void write(std::string_view text) { write(text.data(), text.size()); }
  void commit();

 private:
  [[noreturn]] void fail_with_errno() const;

  std::string path_;
  std::string temporary_;
  bool named_ = false;
  int descriptor_ = -1;
};

// Without links, and from the root, since the working folder may change. As given, if it is
// missing.
std::string real_path(const std::string& path);

// Whether both paths exist and lead to one file, through links or not.
bool same_file(const std::string& a, const std::string& b);

}  // namespace burnish
