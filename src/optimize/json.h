// What the writers of reports and profiles share. It is heavy, so no other header includes it.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace burnish::documents {

using Json = nlohmann::ordered_json;

// Bytes that are not UTF-8 become U+FFFD, and numbers that are not finite become null.
inline std::string dump(const Json& json, int indent = 2) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace) + "\n";
}

template <class Item, class Encode>
Json list_of(const std::vector<Item>& items, const Encode& encode) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(encode(item));
  return list;
}

}  // namespace burnish::documents
