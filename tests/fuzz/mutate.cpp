#include "fuzz/mutate.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstring>
#include <map>
#include <optional>
#include <vector>

#include "base/format.h"
#include "formats/protos.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(char* data, size_t size, size_t room);

namespace burnish::testing {
namespace {

template <class Items>
auto& any_of(Items& items, Random& random) {
  return items[random.between(0, std::ssize(items) - 1)];
}

// Remembers `piece` as one of its `kind`, and gives any that is remembered.
template <class Piece>
Piece trade(uint64_t kind, const Piece& piece, Random& random) {
  constexpr size_t kKept = 2000;
  static std::map<uint64_t, std::vector<Piece>> pieces;
  std::vector<Piece>& kept = pieces[kind];
  (kept.size() < kKept ? kept.emplace_back() : any_of(kept, random)) = piece;
  return any_of(kept, random);
}

bool is_printable(std::string_view bytes) {
  return std::ranges::all_of(bytes, [](char c) { return c >= ' ' || c == '\n'; });
}

// A field, read without a schema. Field::take would throw, which is slow, at every string.
struct Twig {
  enum Wire : uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

  uint64_t key = kBytes;
  uint64_t path = 0;  // A hash of the keys down to here, which stands for the field's meaning.
  uint64_t integer = 0;
  std::string bytes;
  std::vector<Twig> twigs;  // In place of `bytes`, if those read as a message.

  int wire() const { return key & 7; }
};

std::optional<uint64_t> take_number(std::string_view& bytes) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes[0]);
    bytes.remove_prefix(1);
    value |= uint64_t{byte & 127U} << shift;
    if (byte < 128) return value;
  }
  return std::nullopt;
}

// Empty if `bytes` are no message.
std::vector<Twig> parse_twigs(std::string_view bytes, uint64_t path, int depth = 0) {
  std::vector<Twig> twigs;
  while (!bytes.empty()) {
    Twig& twig = twigs.emplace_back();
    twig.key = take_number(bytes).value_or(0);
    twig.path = path * 1000003 + twig.key;
    std::optional<uint64_t> size;
    if (twig.wire() == Twig::kFixed32) size = 4;
    if (twig.wire() == Twig::kFixed64) size = 8;
    if (twig.wire() == Twig::kVarint || twig.wire() == Twig::kBytes) size = take_number(bytes);
    if (twig.key < 8 || !size) return {};
    if (twig.wire() == Twig::kVarint) {
      twig.integer = *size;
      continue;
    }
    if (*size > bytes.size()) return {};
    const std::string_view payload = bytes.substr(0, *size);
    bytes.remove_prefix(*size);
    if (twig.wire() == Twig::kBytes && depth < 32 && !is_printable(payload)) {
      twig.twigs = parse_twigs(payload, twig.path, depth + 1);
    }
    if (twig.twigs.empty()) twig.bytes = payload;
  }
  return twigs;
}

std::string payload_of(const Twig& parent) {
  std::string bytes = parent.bytes;
  for (const Twig& twig : parent.twigs) {
    const std::string payload = payload_of(twig);
    bytes += varint(twig.key);
    if (twig.wire() == Twig::kVarint) bytes += varint(twig.integer);
    if (twig.wire() == Twig::kBytes) bytes += varint(payload.size());
    bytes += payload;
  }
  return bytes;
}

struct Place {
  Twig* parent;
  size_t index;
};

void list_places(Twig& parent, std::vector<Place>& places) {
  for (size_t i = 0; i < parent.twigs.size(); ++i) {
    // A long text has as much to change as many fields.
    const std::string& bytes = parent.twigs[i].bytes;
    places.insert(places.end(), is_printable(bytes) ? 1 + bytes.size() / 8 : 1, {&parent, i});
    list_places(parent.twigs[i], places);
  }
}

void mutate_value(Twig& twig, Random& random) {
  if (twig.wire() == Twig::kVarint) {
    twig.integer = random.chance(0.3) ? twig.integer + random.between(-2, 2) : odd_integer(random);
  } else if (!twig.twigs.empty()) {
    // A field that no input has had so far.
    const uint64_t key = random.between(1, 20) << 3 | (random.chance(0.7) ? 0 : Twig::kBytes);
    twig.twigs.push_back({.key = key, .integer = static_cast<uint64_t>(odd_integer(random))});
  } else if (is_printable(twig.bytes) && twig.wire() == Twig::kBytes) {
    twig.bytes = mutate_text(twig.bytes, random);
  } else if (twig.wire() != Twig::kBytes || random.chance(0.6)) {
    twig.bytes = mutate_numbers(twig.bytes, random);
  } else if (twig.bytes.size() <= 16 && random.chance(0.5)) {
    // It may be a packed list.
    twig.bytes.replace(random.between(0, std::ssize(twig.bytes) - 1), 1,
                       varint(odd_integer(random)));
  } else {
    twig.bytes = mutate_bytes(twig.bytes);
  }
}

bool is_in_word(unsigned char c) { return std::isalnum(c) || c == '_' || c == '-' || c == '.'; }

// The words and numbers of `text`.
std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  for (auto next = text.begin(); next != text.end();) {
    const auto start = std::find_if(next, text.end(), is_in_word);
    next = std::find_if_not(start, text.end(), is_in_word);
    if (start != next) words.emplace_back(start, next);
  }
  return words;
}

// From `start`: a field of protobuf's text form, with all that it holds.
std::string_view clause_at(std::string_view text, size_t start) {
  int depth = 0;
  for (size_t i = start; i < text.size(); ++i) {
    depth += (text[i] == '{' || text[i] == '[') - (text[i] == '}' || text[i] == ']');
    const bool is_gap = text[i] == ' ' && text[i - 1] != ':' && !text.substr(i).starts_with(" {");
    if (depth < 0 || (depth == 0 && (is_gap || text[i] == '\n')))
      return text.substr(start, i - start);
  }
  return text.substr(start);
}

}  // namespace

int64_t odd_integer(Random& random) {
  if (random.chance(0.6)) return random.between(-3, 9);
  if (random.chance(0.2)) return random.between(-40, 300);
  const uint64_t power = uint64_t{1} << random.pick<int>({8, 16, 20, 30, 31, 32, 40, 61, 62, 63});
  return static_cast<int64_t>((random.chance(0.7) ? power : -power) + random.between(-1, 1));
}

float odd_float(Random& random) {
  return random.chance(0.5)
             ? static_cast<float>(odd_integer(random))
             : random.pick<float>({NAN, INFINITY, -INFINITY, 3e38, 1e-40, 1e-9, 0.5});
}

std::string mutate_bytes(std::string_view bytes) {
  std::string mutant(bytes);
  mutant.resize(bytes.size() + 64);
  mutant.resize(LLVMFuzzerMutate(mutant.data(), bytes.size(), mutant.size()));
  return mutant;
}

std::string mutate_numbers(std::string_view bytes, Random& random) {
  std::string mutant(bytes);
  const int64_t integer = odd_integer(random);
  const float real = odd_float(random);
  const size_t width = random.pick<size_t>({4, 4, 8});
  if (mutant.size() < width) return mutant;
  char* place = &mutant[random.between(0, mutant.size() / width - 1) * width];
  if (width == 4 && random.chance(0.4)) {
    std::memcpy(place, &real, width);
  } else {
    std::memcpy(place, &integer, width);
  }
  return mutant;
}

std::string mutate_text(std::string_view text, Random& random) {
  const std::vector<std::string_view> words = words_of(text);
  if (words.empty() || random.chance(0.15)) return mutate_bytes(text);
  const auto is_number = [](std::string_view word) { return word[0] <= '9'; };
  int64_t index = random.between(0, std::ssize(words) - 1);
  // Numbers are few, and decide the most.
  for (int tries = random.between(0, 6); tries > 0 && !is_number(words[index]); --tries) {
    index = random.between(0, std::ssize(words) - 1);
  }
  const std::string_view word = words[index];
  const size_t start = word.data() - text.data();
  std::string mutant(text);
  if (is_number(word)) {
    return mutant.replace(
        start, word.size(),
        random.chance(0.8) ? cat("{}", odd_integer(random)) : cat("{}", odd_float(random)));
  }
  // What follows the same word elsewhere is likely to make sense here.
  const uint64_t context = index == 0 ? 0 : std::hash<std::string_view>()(words[index - 1]);
  const std::string clause(clause_at(text, start));
  switch (random.between(0, 5)) {
    case 0:
      return mutant.erase(start, clause.size());
    case 1:
      return mutant.insert(start, clause + " ");
    case 2:
      return mutant.insert(start, trade(context + 1, clause, random) + " ");
    case 3:
      return mutant.replace(start, word.size(), any_of(words, random));
    default:
      return mutant.replace(start, word.size(), trade(context, std::string(word), random));
  }
}

std::string mutate_message(std::string_view bytes, Random& random) {
  Twig root = {.twigs = parse_twigs(bytes, 0)};
  if (root.twigs.empty() || random.chance(0.03)) return mutate_bytes(bytes);
  std::vector<Place> places;
  list_places(root, places);
  const auto [parent, index] = any_of(places, random);
  std::vector<Twig>& twigs = parent->twigs;
  Twig& twig = twigs[index];
  switch (twig.bytes.size() > 64 ? 9 : random.between(0, 9)) {
    case 0:
      twigs.erase(twigs.begin() + index);
      break;
    case 1:
      twigs.push_back(Twig(twig));
      break;
    case 2:
      twigs.push_back(trade(twig.path, twig, random));
      break;
    case 3:
    case 4:
      twig = trade(twig.path, twig, random);
      break;
    case 5: {
      // Another name in this file, as a rule.
      const Place other = any_of(places, random);
      if (twig.wire() == Twig::kBytes && twig.twigs.empty())
        twig.bytes = std::string(other.parent->twigs[other.index].bytes);
      break;
    }
    default:
      mutate_value(twig, random);
  }
  return payload_of(root);
}

}  // namespace burnish::testing
