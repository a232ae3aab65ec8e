#include "service/http/client.h"

#include <fcntl.h>

#include <nlohmann/json.hpp>

#include "service/http/sockets.h"
#include "service/support/ids.h"
#include "service/support/json.h"
#include "service/support/text.h"

namespace burnish::service::http {
namespace {

constexpr size_t kMaxAnswerBytes = size_t{1} << 28;

std::string gather(const Pieces& pieces) {
  std::string text;
  for (std::string_view piece = pieces(); !piece.empty(); piece = pieces()) {
    if (text.size() > kMaxAnswerBytes) fail("the answer is over {} bytes", kMaxAnswerBytes);
    text += piece;
  }
  return text;
}

Refusal refusal_in(int status, const std::string& text) {
  constexpr size_t kMaxQuoted = 500;
  const Json body = Json::parse(text, nullptr, false);
  const Json* message = member(body, "error");
  if (!message || !message->is_string()) {
    // The end of a traceback says the most.
    const std::string_view tail = trimmed(text);
    return {status, cat("{} {}: {}", status, reason_of(status),
                        tail.substr(tail.size() - std::min(tail.size(), kMaxQuoted)))};
  }
  Refusal refusal(status, *message);
  refusal.details = std::make_shared<Json>(body);
  return refusal;
}

void send_request(Connection& connection, const std::string& line, Headers headers,
                  const Body& body) {
  std::vector<uint64_t> sizes;
  uint64_t total = 0;
  for (const auto& part : body.parts) {
    const auto* text = std::get_if<std::string>(&part);
    total += sizes.emplace_back(text ? text->size() : fs::file_size(std::get<fs::path>(part)));
  }
  headers["Content-Length"] = cat("{}", total);
  if (!body.type.empty()) headers["Content-Type"] = body.type;
  connection.write(write_head(line, headers));
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (const auto* text = std::get_if<std::string>(&body.parts[i])) {
      connection.write(*text);
    } else {
      connection.write(open_file(std::get<fs::path>(body.parts[i]), O_RDONLY), sizes[i]);
    }
  }
}

}  // namespace

Body Body::form(const std::map<std::string, std::string>& fields,
                const std::map<std::string, fs::path>& files) {
  const std::string boundary = new_secret();
  Body body = {"multipart/form-data; boundary=" + boundary};
  const auto add = [&](const std::string& parameters, const auto& content) {
    body.parts.emplace_back(
        cat("--{}\r\nContent-Disposition: form-data; {}\r\n\r\n", boundary, parameters));
    body.parts.emplace_back(content);
    body.parts.emplace_back(std::string("\r\n"));
  };
  for (const auto& [name, text] : fields) add(cat("name=\"{}\"", name), text);
  for (const auto& [name, path] : files) {
    std::string quoted;
    for (const char c : inner_path(name).string()) quoted += c == '"' ? "\\\"" : std::string(1, c);
    add(cat("name=\"file\"; filename=\"{}\"", quoted), path);
  }
  body.parts.emplace_back(cat("--{}--\r\n", boundary));
  return body;
}

Json Client::call(std::string_view method, std::string_view path) const {
  return send(method, path, {});
}

Json Client::call(std::string_view method, std::string_view path, const Json& body) const {
  return send(method, path, {"application/json", {dump(body)}});
}

Json Client::send(std::string_view method, std::string_view path, const Body& body) const {
  std::string text;
  exchange(method, path, body, [&](const Head&, const Pieces& pieces) { text = gather(pieces); });
  if (text.empty()) return nullptr;
  try {
    return parse_json(text);
  } catch (const Error&) {
    rethrow_with_context(cat("the answer of {}", url_));
  }
}

void Client::fetch(std::string_view path, const Receiver& receive) const {
  exchange("GET", path, {}, receive);
}

void Client::exchange(std::string_view method, std::string_view path, const Body& body,
                      const Receiver& receive) const {
  Connection connection(connect_to(url_), patience_);
  Headers headers = {{"Host", url_.authority()}, {"Connection", "close"}};
  if (!token_.empty()) headers["Authorization"] = "Bearer " + token_;
  try {
    send_request(connection, cat("{} {}{} HTTP/1.1", method, url_.prefix, path), headers, body);
  } catch (const Disconnected&) {
    // A server that refuses a long upload hangs up, but has said why.
  }
  const Head head = connection.read_response();
  const Pieces pieces = [&] { return connection.read_piece(); };
  if (head.status >= 300) throw refusal_in(head.status, gather(pieces));
  receive(head, pieces);
}

}  // namespace burnish::service::http
