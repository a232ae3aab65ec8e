#include "cli/service/api.h"

#include <cmath>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "cli/arguments.h"
#include "cli/service/commands.h"
#include "cli/terminal.h"
#include "optimize/table.h"
#include "optimize/words.h"
#include "service/support/json.h"

namespace burnish::cli {

service::http::Client api_of(const ServiceArguments& arguments) {
  // To save a task is to copy its model, which may be large.
  constexpr double kPatience = 3600;
  service::http::Url url = service::http::Url::parse(arguments.server);
  url.prefix += "/api/v1";
  if (given_token().empty())
    fail("set BURNISH_TOKEN to the token that the server showed at its start");
  return {std::move(url), given_token(), kPatience};
}

Json given_fields(const ServiceArguments& arguments) {
  Json fields = Json::object();
  for (const auto& [key, text] : arguments.texts) {
    if (text) fields[key] = *text;
  }
  for (const auto& [key, list] : arguments.lists) {
    if (!list.empty()) fields[key] = list;
  }
  return fields;
}

std::string given_query(const ServiceArguments& arguments) {
  std::vector<std::string> pairs;
  for (const auto& [key, text] : arguments.texts) {
    if (text) pairs.push_back(cat("{}={}", key, service::http::escape(*text)));
  }
  return "?" + join(pairs, "&");
}

Json number_in(const std::string& text, std::string_view key) {
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  if (text.empty() || *end != '\0' || !std::isfinite(number)) {
    throw UsageError(cat("--{} takes a number, not '{}'", key, text));
  }
  return number;
}

std::string shown(const Json& object, const std::string& pointer) {
  const Json value = object.value(Json::json_pointer(pointer), Json());
  if (value.is_null()) return "";
  if (value.is_string()) return value;
  if (pointer.ends_with("/bytes")) return byte_count(value);
  if (pointer.ends_with("/progress")) return cat("{}%", value.get<int>());
  if (pointer.ends_with("/speedup")) return cat("{:.2f}x", value.get<double>());
  if (pointer.ends_with("_ms")) return milliseconds(value);
  if (!value.is_array()) return service::dump(value);
  std::vector<std::string> items;
  for (const Json& item : value)
    items.push_back(item.is_object() ? shown(item, "/path") : item.get<std::string>());
  return join(items, ", ");
}

void print_rows(const ServiceArguments& arguments, const Json& answer, const char* key,
                const std::vector<Column>& columns) {
  const Json& rows = answer.at(key);
  if (arguments.json || rows.empty()) return print_line(arguments, answer, "There are none.");
  Table table = {.alignment = std::string(columns.size(), 'l')};
  for (const Column& column : columns) table.header.emplace_back(column.title);
  for (const Json& row : rows) {
    std::vector<std::string>& cells = table.rows.emplace_back().cells;
    for (const Column& column : columns) cells.push_back(shown(row, column.pointer));
  }
  print(lay_out(std::move(table), wants_color()).substr(1));
}

void print_line(const ServiceArguments& arguments, const Json& answer, const std::string& line) {
  print((arguments.json ? service::dump(answer, 2) : visible_lines(line)) + "\n");
}

}  // namespace burnish::cli
