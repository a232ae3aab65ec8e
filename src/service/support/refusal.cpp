#include "service/support/refusal.h"

#include <cerrno>
#include <filesystem>
#include <new>

namespace burnish::service {
namespace {

Status status_of_errno(int number) {
  switch (number) {
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
      return kNoSpace;
    case EACCES:
    case EPERM:
    case EROFS:
      return kForbidden;
    case ENOENT:
    case ENOTDIR:
    case EISDIR:
    case EEXIST:
    case ELOOP:
    case ENAMETOOLONG:
      return kBadRequest;
    default:
      return kOurFault;
  }
}

}  // namespace

Refusal as_refusal(const std::exception& error) {
  if (const auto* refusal = dynamic_cast<const Refusal*>(&error)) return *refusal;
  if (const auto* fault = dynamic_cast<const std::filesystem::filesystem_error*>(&error)) {
    return {status_of_errno(fault->code().value()),
            cat("{}: {}", fault->path1().string(), fault->code().message())};
  }
  if (dynamic_cast<const std::bad_alloc*>(&error)) return {kUnavailable, "out of memory"};
  const bool is_theirs =
      dynamic_cast<const Error*>(&error) && !dynamic_cast<const InternalError*>(&error);
  return {is_theirs ? kBadRequest : kOurFault, error.what()};
}

}  // namespace burnish::service
