// Reading files by mapping them, and writing them whole or not at all.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace burnish {

// A read-only view of a file. Tensors that point into it hold it as their owner.
class MappedFile {
 public:
  // Throws if the file is missing, unreadable or not a regular file.
  static std::shared_ptr<const MappedFile> open(const std::string& path);

  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return {static_cast<const char*>(data_), size_}; }
  // Gives the resident pages back to the system. They are read again if they are touched.
  void release_pages() const;
  // The same for some bytes, if they lie in any mapped file.
  static void release_pages(const void* data, size_t size);

 private:
  MappedFile() = default;

  void* data_ = nullptr;
  size_t size_ = 0;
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

// Whether both paths exist and lead to one file, through links or not.
bool same_file(const std::string& a, const std::string& b);

}  // namespace burnish
