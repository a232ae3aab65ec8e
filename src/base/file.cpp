#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <map>
#include <mutex>
#include <utility>

#include "base/error.h"

#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
#include <sanitizer/asan_interface.h>
#endif

namespace burnish {
namespace {

// A read past a file's end finds zeros until its page ends, which would hide it from a fuzzer.
void guard_end([[maybe_unused]] const void* data, [[maybe_unused]] size_t size,
               [[maybe_unused]] bool is_mapped) {
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
  const auto mark = is_mapped ? __asan_poison_memory_region : __asan_unpoison_memory_region;
  mark(static_cast<const char*>(data) + size, -size % sysconf(_SC_PAGESIZE));
#endif
}

std::string folder_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

// Where an open file can be named again, even if it has no name.
std::string descriptor_path(int descriptor) { return cat("/proc/self/fd/{}", descriptor); }

// Where each open mapping starts and ends.
struct Mappings {
  std::mutex mutex;
  std::map<uintptr_t, uintptr_t> ends;
};

// Never destroyed, since a model may outlive other statics.
Mappings& mappings() {
  static auto* const all = new Mappings;
  return *all;
}

}  // namespace

std::shared_ptr<const MappedFile> MappedFile::open(const std::string& path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0) {
    if (errno == ENOENT) fail("{}: no such file; check the path", path);
    fail("{}: cannot be read: {}", path, std::strerror(errno));
  }
  if (S_ISDIR(status.st_mode)) fail("{}: is a folder; name a file in it", path);
  if (!S_ISREG(status.st_mode)) fail("{}: is not a regular file; save it to one first", path);

  std::shared_ptr<MappedFile> file(new MappedFile);
  if (status.st_size == 0) return file;
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail("{}: cannot be read: {}", path, std::strerror(errno));
  void* data = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  const int error = errno;
  close(descriptor);
  if (data == MAP_FAILED) fail("{}: cannot be mapped: {}", path, std::strerror(error));
  file->data_ = data;
  file->size_ = status.st_size;
  guard_end(data, file->size_, true);
  const auto start = reinterpret_cast<uintptr_t>(data);
  const std::scoped_lock lock(mappings().mutex);
  mappings().ends[start] = start + file->size_;
  return file;
}

MappedFile::~MappedFile() {
  if (!data_) return;
  {
    const std::scoped_lock lock(mappings().mutex);
    mappings().ends.erase(reinterpret_cast<uintptr_t>(data_));
  }
  guard_end(data_, size_, false);
  munmap(data_, size_);
}

void MappedFile::release_pages(const void* data, size_t size) {
  const auto start = reinterpret_cast<uintptr_t>(data);
  {
    const std::scoped_lock lock(mappings().mutex);
    const auto after = mappings().ends.upper_bound(start);
    if (after == mappings().ends.begin() || std::prev(after)->second < start + size) return;
  }
  const size_t lead = start % sysconf(_SC_PAGESIZE);
  madvise(const_cast<char*>(static_cast<const char*>(data) - lead), lead + size, MADV_DONTNEED);
}

void MappedFile::release_pages() const {
  if (data_) madvise(data_, size_, MADV_DONTNEED);
}

AtomicFile::AtomicFile(std::string path) : path_(std::move(path)) {
  if (path_.empty()) fail("the output path is empty; name a file");
  struct stat status = {};
  if (stat(path_.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    fail("{}: cannot be written: it is {}; name a file", path_,
         S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
  }
  static std::atomic<int> serial;
  const std::string folder = folder_of(path_);
  temporary_ = cat("{}.burnish-{}-{}.tmp", folder, getpid(), serial++);

  // A file without a name vanishes even on kill -9. Not every file system has them.
  descriptor_ = ::open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  if (descriptor_ >= 0 && access(descriptor_path(descriptor_).c_str(), F_OK) == 0) return;
  if (descriptor_ >= 0) close(descriptor_);
  descriptor_ = ::open(temporary_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail_with_errno();
  named_ = true;
}

AtomicFile::~AtomicFile() {
  close(descriptor_);
  if (named_) unlink(temporary_.c_str());
}

void AtomicFile::write(const void* data, size_t size) {
  const char* next = static_cast<const char*>(data);
  while (size > 0) {
    const ssize_t written = ::write(descriptor_, next, size);
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) fail_with_errno();
    next += written;
    size -= written;
  }
}

void AtomicFile::commit() {
  if (fsync(descriptor_) != 0) fail_with_errno();
  if (!named_ && linkat(AT_FDCWD, descriptor_path(descriptor_).c_str(), AT_FDCWD,
                        temporary_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
    fail_with_errno();
  }
  named_ = true;
  if (std::rename(temporary_.c_str(), path_.c_str()) != 0) fail_with_errno();
  named_ = false;
}

void AtomicFile::fail_with_errno() const {
  if (errno == ENOENT) fail("{}: cannot be written: its folder does not exist; create it", path_);
  fail("{}: cannot be written: {}", path_, std::strerror(errno));
}

bool same_file(const std::string& a, const std::string& b) {
  struct stat first = {};
  struct stat second = {};
  return stat(a.c_str(), &first) == 0 && stat(b.c_str(), &second) == 0 &&
         first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

}  // namespace burnish
