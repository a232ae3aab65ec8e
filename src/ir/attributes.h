// A node's named settings.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "burnish/tensor.h"

namespace burnish {

using Ints = std::vector<int64_t>;
using Attribute = std::variant<int64_t, float, std::string, Ints, std::vector<float>, Tensor>;

class Attributes {
 public:
  using Map = std::map<std::string, Attribute, std::less<>>;

  Attributes() = default;
  Attributes(std::initializer_list<Map::value_type> entries);

  bool has(std::string_view name) const;
  void set(std::string_view name, Attribute value);
  void erase(std::string_view name);

  // T is one of Attribute's types. Throws if the attribute is missing or of another type.
  template <class T>
  const T& get(std::string_view name) const;
  // As above, but a missing attribute gives `fallback`.
  template <class T>
  T get(std::string_view name, std::type_identity_t<T> fallback) const {
    return has(name) ? get<T>(name) : fallback;
  }

  // In the order of their names.
  Map::const_iterator begin() const { return entries_.begin(); }
  Map::const_iterator end() const { return entries_.end(); }
  bool empty() const { return entries_.empty(); }

  // Floats and tensors compare by their bits.
  friend bool operator==(const Attributes& a, const Attributes& b);

 private:
  Map entries_;
};

// Those of a Cast.
inline Attributes cast_to(DType dtype) { return {{"to", static_cast<int64_t>(dtype)}}; }

}  // namespace burnish
