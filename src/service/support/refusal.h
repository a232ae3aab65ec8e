// Errors that know their HTTP status. A plain Error is a bad request.
#pragma once

#include <exception>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "base/error.h"

namespace burnish::service {

using Json = nlohmann::json;

enum Status : int {
  kOk = 200,
  kCreated = 201,
  kNoContent = 204,
  kBadRequest = 400,
  kUnauthorized = 401,
  kForbidden = 403,
  kNotFound = 404,
  kWrongMethod = 405,
  kConflict = 409,
  kTooLarge = 413,
  kWrongMediaType = 415,
  kTooManyRequests = 429,
  kHeadTooLarge = 431,
  kOurFault = 500,
  kUnavailable = 503,
  kNoSpace = 507,
};

class Refusal : public Error {
 public:
  Refusal(int status, const std::string& message) : Error(message), status(status) {}

  int status;
  // The key of the request that is at fault.
  std::string field;
  // An object whose members go into the answer.
  std::shared_ptr<const Json> details;
};

template <class... Args>
[[noreturn]] void refuse(Status status, Pattern<Args...> pattern, const Args&... arguments) {
  throw Refusal(status, cat(pattern, arguments...));
}

// Any exception, with the status that suits it and a message for people.
Refusal as_refusal(const std::exception& error);

}  // namespace burnish::service
