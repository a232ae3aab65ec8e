#include "service/http/router.h"

#include <algorithm>

#include "service/support/ids.h"
#include "service/support/text.h"

namespace burnish::service::http {
namespace {

constexpr std::string_view kAnySegment = "{}";

// A browser states the page that a request comes from. A proxy may have changed the Host header,
// so the browser's own verdict counts too; no page can forge it.
void check_origin(const Head& head) {
  const std::string_view origin = head.header("origin");
  if (origin.empty() || head.header("sec-fetch-site") == "same-origin") return;
  if (split_once(origin, ':').second == cat("//{}", head.header("host"))) return;
  refuse(kForbidden, "pages of other origins have no access");
}

}  // namespace

void Router::add(std::string_view route, Handler handler, Access access) {
  const auto [method, path] = split_once(route, ' ');
  routes_.push_back({std::string(method), {}, std::move(handler), access});
  for (const std::string_view segment : split(path, '/')) {
    if (!segment.empty()) routes_.back().path.emplace_back(segment);
  }
}

Response Router::answer(Request& request) const {
  check_origin(request.head);
  const std::string& stated = request.head.method;
  const std::string_view method = stated == "HEAD" ? std::string_view("GET") : stated;
  const auto fits = [](const std::string& wanted, const std::string& given) {
    return wanted == kAnySegment || wanted == given;
  };
  std::vector<std::string> other_methods;
  for (const Route& route : routes_) {
    if (!std::ranges::equal(route.path, request.path, fits)) continue;
    if (route.method != method) {
      other_methods.push_back(route.method);
      continue;
    }
    if (route.access == Access::kToken) check_token(request);
    for (size_t i = 0; i < route.path.size(); ++i) {
      if (route.path[i] == kAnySegment) request.parameters.push_back(request.path[i]);
    }
    return route.handler(request);
  }

  check_token(request);
  if (other_methods.empty()) refuse(kNotFound, "there is no route /{}", join(request.path, "/"));
  const std::string allowed = join(other_methods, ", ");
  Response response = error_response(Refusal(kWrongMethod, cat("this route takes {}", allowed)));
  response.headers["Allow"] = allowed;
  return response;
}

void Router::check_token(const Request& request) const {
  if (request.token().empty()) {
    refuse(kUnauthorized, "a token is needed, as 'Authorization: Bearer TOKEN'");
  }
  if (!is_same_secret(request.token(), token_)) refuse(kUnauthorized, "the token is wrong");
}

}  // namespace burnish::service::http
