// From a request to its handler, past the checks that every route shares.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "service/http/message.h"

namespace burnish::service::http {

using Handler = std::function<Response(Request&)>;

enum class Access : uint8_t { kToken, kOpen };

class Router {
 public:
  explicit Router(std::string token) : token_(std::move(token)) {}

  // `route` is such as "POST /tasks/{}/stop", where {} takes any one segment.
  void add(std::string_view route, Handler handler, Access access = Access::kToken);

  Response answer(Request& request) const;

 private:
  struct Route {
    std::string method;
    std::vector<std::string> path;
    Handler handler;
    Access access;
  };

  void check_token(const Request& request) const;

  std::string token_;
  std::vector<Route> routes_;
};

}  // namespace burnish::service::http
