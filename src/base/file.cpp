#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <utility>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/memory.h"

namespace burnish {
namespace {

constexpr size_t kLeastToMap = 1 << 20;
constexpr size_t kHeadSize = 64;

int64_t modified_at(const struct stat& status) {
  return status.st_mtim.tv_sec % 1'000'000'000 * 1'000'000'000 + status.st_mtim.tv_nsec;
}

std::string folder_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

// Where an open file can be named again, even if it has no name.
std::string descriptor_path(int descriptor) { return cat("/proc/self/fd/{}", descriptor); }

// The mapped files, by where they start.
struct Mappings {
  std::mutex mutex;
  std::map<const void*, const MappedFile*> files;
};

// Never destroyed, since a model may outlive other statics.
Mappings& mappings() {
  static auto* const all = new Mappings;
  return *all;
}

}  // namespace

std::shared_ptr<const MappedFile> MappedFile::open(const std::string& path, IsWhole is_whole) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0) {
    if (errno == ENOENT) fail("{}: no such file; check the path", path);
    fail("{}: cannot be read: {}", path, std::strerror(errno));
  }
  if (S_ISDIR(status.st_mode)) fail("{}: is a folder; name a file in it", path);
  if (!S_ISREG(status.st_mode)) fail("{}: is not a regular file; save it to one first", path);

  std::shared_ptr<MappedFile> file(new MappedFile);
  if (status.st_size == 0) return file;
  const Descriptor descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  // The name may have passed to another file by now.
  if (!descriptor || fstat(descriptor.get(), &status) != 0) {
    fail("{}: cannot be read: {}", path, std::strerror(errno));
  }
  file->path_ = path;
  file->size_ = status.st_size;
  file->device_and_inode_ = {status.st_dev, status.st_ino};
  file->modified_ = modified_at(status);
  file->is_whole_ = is_whole;
  file->size_ < kLeastToMap ? file->read(descriptor.get()) : file->map(descriptor.get());
  return file;
}

void MappedFile::read(int descriptor) {
  copy_ = allocate(size_);
  data_ = copy_.get();
  for (size_t done = 0; done < size_;) {
    const ssize_t count = ::read(descriptor, copy_.get() + done, size_ - done);
    if (count < 0 && errno != EINTR) fail("{}: cannot be read: {}", path_, std::strerror(errno));
    if (count == 0) size_ = done;
    if (count > 0) done += count;
  }
}

void MappedFile::map(int descriptor) {
  void* data = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (data == MAP_FAILED) fail("{}: cannot be mapped: {}", path_, std::strerror(errno));
  data_ = data;
  path_ = real_path(path_);
  head_ = bytes().substr(0, kHeadSize);
  const std::scoped_lock lock(mappings().mutex);
  mappings().files[data_] = this;
}

MappedFile::~MappedFile() {
  if (!data_ || copy_) return;
  {
    const std::scoped_lock lock(mappings().mutex);
    mappings().files.erase(data_);
  }
  munmap(data_, size_);
}

const MappedFile* MappedFile::holding(const void* data, size_t size) {
  const std::scoped_lock lock(mappings().mutex);
  const auto after = mappings().files.upper_bound(data);
  if (after == mappings().files.begin()) return nullptr;
  const MappedFile* file = std::prev(after)->second;
  const size_t offset =
      reinterpret_cast<uintptr_t>(data) - reinterpret_cast<uintptr_t>(file->data_);
  return size > 0 && offset + size <= file->size_ ? file : nullptr;
}

void MappedFile::release_pages(const void* data, size_t size) {
  if (!holding(data, size)) return;
  const size_t lead = reinterpret_cast<uintptr_t>(data) % sysconf(_SC_PAGESIZE);
  madvise(const_cast<char*>(static_cast<const char*>(data) - lead), lead + size, MADV_DONTNEED);
}

void MappedFile::release_pages() const { release_pages(data_, size_); }

void MappedFile::expect_unchanged() const {
  struct stat status = {};
  if (copy_ || stat(path_.c_str(), &status) != 0 ||
      device_and_inode_ != std::pair<uint64_t, uint64_t>(status.st_dev, status.st_ino)) {
    return;
  }
  if (std::cmp_equal(status.st_size, size_)) {
    if (modified_at(status) == modified_) return;
    if (is_whole_ && bytes().starts_with(head_) && is_whole_(bytes())) {
      modified_ = modified_at(status);
      return;
    }
  }
  fail(
      "{}: was written into while a model used its weights; load the model again, and next time "
      "rename the new file over the old one, as `mv` does",
      path_);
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

std::string real_path(const std::string& path) {
  const std::unique_ptr<char, void (*)(void*)> resolved(realpath(path.c_str(), nullptr), std::free);
  return resolved ? resolved.get() : path;
}

bool same_file(const std::string& a, const std::string& b) {
  struct stat first = {};
  struct stat second = {};
  return stat(a.c_str(), &first) == 0 && stat(b.c_str(), &second) == 0 &&
         first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

}  // namespace burnish
