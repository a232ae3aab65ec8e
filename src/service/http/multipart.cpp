#include "service/http/multipart.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "optimize/words.h"
#include "service/support/text.h"

namespace burnish::service::http {
namespace {

constexpr size_t kMaxPartHeadBytes = 1 << 14;
constexpr size_t kMaxBoundaryBytes = 200;

// From a header's value, such as `form-data; name="file"; filename="a;b"`.
std::optional<std::string> find_parameter(std::string_view header, std::string_view key) {
  for (std::string_view rest = split_once(header, ';').second; !rest.empty();) {
    const auto [name, after] = split_once(rest, '=');
    std::string value(trimmed(split_once(after, ';').first));
    size_t end = 0;
    if (after.starts_with('"')) {
      value.clear();
      for (end = 1; end < after.size() && after[end] != '"'; ++end) {
        // Other backslashes are those of a Windows path.
        if (after.substr(end).starts_with("\\\"")) ++end;
        value += after[end];
      }
    }
    if (lowercase(trimmed(name)) == key) return value;
    rest = split_once(after.substr(end), ';').second;
  }
  return std::nullopt;
}

}  // namespace

bool Multipart::is_type(std::string_view content_type) {
  return lowercase(content_type).starts_with("multipart/form-data");
}

Multipart::Multipart(std::string_view content_type, Pieces body) : body_(std::move(body)) {
  const std::string boundary = find_parameter(content_type, "boundary").value_or("");
  if (boundary.empty() || boundary.size() > kMaxBoundaryBytes) {
    fail("the form's Content-Type needs a boundary of up to {} bytes", kMaxBoundaryBytes);
  }
  delimiter_ = "\r\n--" + boundary;
}

std::optional<Multipart::Part> Multipart::next() {
  while (!read_piece().empty()) continue;
  while (buffer_.size() < delimiter_.size() + 2) receive();
  if (buffer_.compare(delimiter_.size(), 2, "--") == 0) {
    while (!body_().empty()) continue;
    return std::nullopt;
  }

  size_t end = 0;
  while ((end = buffer_.find("\r\n\r\n", delimiter_.size())) == std::string::npos) {
    if (buffer_.size() > kMaxPartHeadBytes) fail("a part of the form has no end to its headers");
    receive();
  }
  given_ = end + 4;
  for (const std::string_view line : split(std::string_view(buffer_).substr(0, end), '\n')) {
    const auto [header, value] = split_once(trimmed(line), ':');
    if (lowercase(header) != "content-disposition") continue;
    return Part{find_parameter(value, "name").value_or(""), find_parameter(value, "filename")};
  }
  fail("a part of the form has no Content-Disposition");
}

std::string_view Multipart::read_piece() {
  buffer_.erase(0, std::exchange(given_, 0));
  while (buffer_.size() < delimiter_.size()) receive();
  // The last bytes are held back, as they may be the start of a delimiter.
  given_ = std::min(buffer_.find(delimiter_), buffer_.size() - delimiter_.size() + 1);
  return std::string_view(buffer_).substr(0, given_);
}

void Multipart::receive() {
  const std::string_view piece = body_();
  if (piece.empty()) fail("the form ends before its last boundary");
  buffer_ += piece;
}

}  // namespace burnish::service::http
