// What the client's commands share: calls to the server, and the showing of its answers.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/arguments_service.h"
#include "service/http/client.h"

namespace burnish::cli {

using service::Json;

// Its paths are those under /api/v1.
service::http::Client api_of(const ServiceArguments& arguments);

// The texts and lists that were given, by their keys.
Json given_fields(const ServiceArguments& arguments);
// The texts alone, as "?key=value&...".
std::string given_query(const ServiceArguments& arguments);
// Throws UsageError unless `text` is a number.
Json number_in(const std::string& text, std::string_view key);

// The member of `object` at a JSON pointer, such as "/model/name", as people read it.
std::string shown(const Json& object, const std::string& pointer);

struct Column {
  const char* title;
  const char* pointer;
};

// These print `answer` itself if JSON was asked for.
void print_rows(const ServiceArguments& arguments, const Json& answer, const char* key,
                const std::vector<Column>& columns);
void print_line(const ServiceArguments& arguments, const Json& answer, const std::string& line);

}  // namespace burnish::cli
