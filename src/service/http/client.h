// Calls an HTTP API that speaks JSON: the service's, or Ray's. Each call has a connection of its
// own. An answer of 300 or more is thrown as a Refusal, and a lack of one as Disconnected.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "service/http/connection.h"
#include "service/http/url.h"
#include "service/support/refusal.h"

namespace burnish::service::http {

struct Body {
  std::string type;
  // Texts and files, one after another.
  std::vector<std::variant<std::string, fs::path>> parts;

  // A multipart form. The files, by the names to send them under, all go in the field "file".
  static Body form(const std::map<std::string, std::string>& fields,
                   const std::map<std::string, fs::path>& files);
};

class Client {
 public:
  using Receiver = std::function<void(const Head&, const Pieces&)>;

  // `patience` is the seconds to wait for an answer.
  Client(Url url, std::string token, double patience)
      : url_(std::move(url)), token_(std::move(token)), patience_(patience) {}

  // These give null for an empty answer.
  Json call(std::string_view method, std::string_view path) const;
  Json call(std::string_view method, std::string_view path, const Json& body) const;
  Json send(std::string_view method, std::string_view path, const Body& body) const;

  void fetch(std::string_view path, const Receiver& receive) const;

 private:
  void exchange(std::string_view method, std::string_view path, const Body& body,
                const Receiver& receive) const;

  Url url_;
  std::string token_;
  double patience_;
};

}  // namespace burnish::service::http
