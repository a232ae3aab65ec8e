// What a handler takes and gives.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "service/http/connection.h"
#include "service/support/refusal.h"

namespace burnish::service::http {

constexpr uint64_t kMaxJsonBytes = 1 << 20;

// The body stays on the wire until it is asked for, so a refusal costs nothing.
class Request {
 public:
  Request(Head received, Connection& connection);

  // The token that it bears, or nothing.
  std::string_view token() const;
  // An empty value counts as none, as forms send them.
  std::optional<std::string> query(std::string_view key) const;
  int64_t query(std::string_view key, int64_t fallback, int64_t least, int64_t most) const;

  // Refuses a body of more than `bytes`: now if its length is stated, and else as it is read.
  void limit(uint64_t bytes);
  // See Pieces.
  std::string_view read_piece();
  // Returns how much it filled, which is less than all only at the body's end.
  size_t read_into(std::span<char> buffer);
  // The rest of the body, or at most so much of it.
  std::string read_text(size_t most = SIZE_MAX);
  // An empty body reads as an empty object.
  Json read_json();

  Head head;
  // The segments of the path, unescaped.
  std::vector<std::string> path;
  // Those that the route leaves open.
  std::vector<std::string> parameters;

 private:
  std::string_view take(size_t most);

  Connection& connection_;
  bool has_begun_ = false;
  uint64_t limit_ = 0;
  uint64_t received_ = 0;
  std::string_view unread_;
};

struct Response {
  int status = kNoContent;
  Headers headers;
  std::string body;
  // In place of the body.
  Descriptor file;
};

Response text_response(std::string text, std::string_view type);
Response json_response(const Json& value, int status = kOk);
// The file is opened at once, so it may be removed before it is sent.
Response file_response(const fs::path& path, const std::string& name);
Response error_response(const std::exception& error);

}  // namespace burnish::service::http
