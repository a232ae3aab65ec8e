#include "ir/attributes.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/error.h"
#include "ir/elements.h"

namespace burnish {
namespace {

// In the order of Attribute's alternatives.
constexpr std::string_view kKindNames[] = {"an integer",         "a float",          "a string",
                                           "a list of integers", "a list of floats", "a tensor"};

template <class T>
bool same(const T& a, const T& b) {
  return a == b;
}
bool same(float a, float b) { return std::bit_cast<uint32_t>(a) == std::bit_cast<uint32_t>(b); }
bool same(const std::vector<float>& a, const std::vector<float>& b) {
  return std::ranges::equal(a, b, [](float x, float y) { return same(x, y); });
}
bool same(const Tensor& a, const Tensor& b) { return identical(a, b); }

}  // namespace

Attributes::Attributes(std::initializer_list<Map::value_type> entries) : entries_(entries) {}

bool Attributes::has(std::string_view name) const { return entries_.contains(name); }

void Attributes::set(std::string_view name, Attribute value) {
  entries_.insert_or_assign(std::string(name), std::move(value));
}

void Attributes::erase(std::string_view name) { entries_.erase(std::string(name)); }

template <class T>
const T& Attributes::get(std::string_view name) const {
  const auto entry = entries_.find(name);
  if (entry == entries_.end()) fail("the attribute '{}' is missing", name);
  if (const T* value = std::get_if<T>(&entry->second)) return *value;
  fail("the attribute '{}' is {}, but must be {}", name, kKindNames[entry->second.index()],
       kKindNames[Attribute(T()).index()]);
}

template const int64_t& Attributes::get(std::string_view) const;
template const float& Attributes::get(std::string_view) const;
template const std::string& Attributes::get(std::string_view) const;
template const Ints& Attributes::get(std::string_view) const;
template const std::vector<float>& Attributes::get(std::string_view) const;
template const Tensor& Attributes::get(std::string_view) const;

bool operator==(const Attributes& a, const Attributes& b) {
  return std::ranges::equal(a.entries_, b.entries_, [](const auto& x, const auto& y) {
    const auto matches = [&]<class T>(const T& value) {
      const T* other = std::get_if<T>(&y.second);
      return other && same(value, *other);
    };
    return x.first == y.first && std::visit(matches, x.second);
  });
}

}  // namespace burnish
