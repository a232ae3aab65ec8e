#include "service/http/message.h"

#include <fcntl.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "optimize/words.h"
#include "service/http/url.h"
#include "service/support/json.h"
#include "service/support/text.h"

namespace burnish::service::http {

Request::Request(Head received, Connection& connection)
    : head(std::move(received)), connection_(connection) {
  for (const std::string_view segment : split(split_once(head.target, '?').first, '/')) {
    if (!segment.empty()) path.push_back(unescape(segment));
  }
}

std::string_view Request::token() const {
  const auto [scheme, token] = split_once(head.header("authorization"), ' ');
  return lowercase(scheme) == "bearer" ? trimmed(token) : "";
}

std::optional<std::string> Request::query(std::string_view key) const {
  std::string pairs(split_once(head.target, '?').second);
  std::ranges::replace(pairs, '+', ' ');
  for (const std::string_view pair : split(pairs, '&')) {
    const auto [name, value] = split_once(pair, '=');
    if (unescape(name) == key && !value.empty()) return unescape(value);
  }
  return std::nullopt;
}

int64_t Request::query(std::string_view key, int64_t fallback, int64_t least, int64_t most) const {
  const std::optional<std::string> text = query(key);
  if (!text) return fallback;
  const std::optional<int64_t> number = whole_number(*text);
  return blaming(key,
                 [&] { return as_integer(number ? Json(*number) : Json(*text), least, most); });
}

void Request::limit(uint64_t bytes) {
  limit_ = bytes;
  if (std::max(head.length.value_or(0), received_) > limit_) {
    refuse(kTooLarge, "the request is larger than the limit of {}",
           byte_count(static_cast<int64_t>(limit_)));
  }
}

std::string_view Request::take(size_t most) {
  if (!std::exchange(has_begun_, true)) {
    const std::string_view encoding = head.header("content-encoding");
    if (!encoding.empty() && encoding != "identity") {
      refuse(kWrongMediaType, "the body is compressed with {}; send it as it is", encoding);
    }
    if (lowercase(head.header("expect")) == "100-continue") {
      connection_.write("HTTP/1.1 100 Continue\r\n\r\n");
    }
  }
  if (unread_.empty()) {
    unread_ = connection_.read_piece();
    received_ += unread_.size();
    limit(limit_);
  }
  const std::string_view taken = unread_.substr(0, most);
  unread_.remove_prefix(taken.size());
  return taken;
}

std::string_view Request::read_piece() { return take(SIZE_MAX); }

size_t Request::read_into(std::span<char> buffer) {
  size_t filled = 0;
  while (filled < buffer.size()) {
    const std::string_view piece = take(buffer.size() - filled);
    if (piece.empty()) break;
    filled += piece.copy(buffer.data() + filled, piece.size());
  }
  return filled;
}

std::string Request::read_text(size_t most) {
  std::string text;
  while (text.size() < most) {
    const std::string_view piece = take(most - text.size());
    if (piece.empty()) break;
    text += piece;
  }
  return text;
}

Json Request::read_json() {
  limit(kMaxJsonBytes);
  const std::string text = read_text();
  return trimmed(text).empty() ? Json::object() : parse_json(text);
}

Response text_response(std::string text, std::string_view type) {
  return {kOk, {{"Content-Type", cat("{}; charset=utf-8", type)}}, std::move(text)};
}

Response json_response(const Json& value, int status) {
  return {status, {{"Content-Type", "application/json"}}, dump(value)};
}

Response file_response(const fs::path& path, const std::string& name) {
  const char* type = name.ends_with(".zip") ? "application/zip" : "application/octet-stream";
  const std::string disposition =
      cat("attachment; filename=\"{0}\"; filename*=UTF-8''{0}", escape(name));
  return {.status = kOk,
          .headers = {{"Content-Type", type}, {"Content-Disposition", disposition}},
          .file = open_file(path, O_RDONLY)};
}

Response error_response(const std::exception& error) {
  const Refusal refusal = as_refusal(error);
  Json body = refusal.details ? *refusal.details : Json::object();
  body["error"] = refusal.what();
  if (!refusal.field.empty()) body["field"] = refusal.field;
  Response response = json_response(body, refusal.status);
  if (refusal.status == kUnauthorized) response.headers["WWW-Authenticate"] = "Bearer";
  if (refusal.status == kTooManyRequests || refusal.status == kUnavailable) {
    response.headers["Retry-After"] = "1";
  }
  return response;
}

}  // namespace burnish::service::http
