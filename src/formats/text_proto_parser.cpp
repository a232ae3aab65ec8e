// The grammar of protobuf's text format.
#include <algorithm>
#include <bit>
#include <cctype>
#include <charconv>
#include <utility>

#include "base/error.h"
#include "formats/shapes/scanner.h"
#include "formats/text_proto.h"
#include "formats/wire.h"

namespace burnish {
namespace {

// Web pages and editors leave the later ones: a byte-order mark, wide and invisible spaces, and the
// end-of-file mark of DOS.
constexpr std::string_view kSpaces[] = {" ",      "\n",     "\t",     "\r",     "\v",
                                        "\f",     "\ufeff", "\u00a0", "\u3000", "\u200b",
                                        "\u2002", "\u2003", "\u202f", "\xa0",   "\x1a"};

struct Quotes {
  std::string_view open;
  std::string_view close;
};

constexpr Quotes kQuotes[] = {{"\"", "\""}, {"'", "'"}, {"“", "”"},
                              {"”", "”"},   {"‘", "’"}, {"’", "’"}};

bool is_name_part(char c) { return std::isalnum(static_cast<uint8_t>(c)) != 0 || c == '_'; }

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  TextField parse() {
    TextField root;
    while (!at_end()) read_field(root, 0);
    return root;
  }

 private:
  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    for (size_t i = 0; i < taken.size(); ++i) {
      const bool ends_line = taken[i] == '\n' || (taken[i] == '\r' && peek(i + 1) != '\n');
      line_ += ends_line ? 1 : 0;
      // Columns count characters, not bytes.
      column_ = ends_line ? 1 : column_ + ((taken[i] & 0xc0) == 0x80 ? 0 : 1);
    }
    rest_.remove_prefix(taken.size());
    return taken;
  }

  char peek(size_t ahead = 0) const { return ahead < rest_.size() ? rest_[ahead] : '\0'; }

  bool take_if(std::string_view symbol) {
    return rest_.starts_with(symbol) && !take(symbol.size()).empty();
  }

  // Skips spaces and comments.
  bool at_end() {
    while (!is_name_part(peek())) {
      if (peek() == '#') {
        take(rest_.find_first_of("\r\n"));
      } else if (std::ranges::none_of(kSpaces, [&](auto space) { return take_if(space); })) {
        break;
      }
    }
    return rest_.empty();
  }

  bool accept(std::string_view symbol) { return !at_end() && take_if(symbol); }

  [[noreturn]] void fail_here(std::string_view message) const {
    fail("line {}, column {}: {}", line_, column_, message);
  }

  [[noreturn]] void fail_expecting(std::string_view wanted) {
    if (at_end()) fail_here(cat("expected {}, but the file ends; it may be cut short", wanted));
    const auto first = static_cast<uint8_t>(peek());
    const std::string_view character = rest_.substr(0, std::max(std::countl_one(first), 1));
    const bool is_printable = std::iscntrl(first) == 0 && is_utf8(character);
    fail_here(cat("expected {}, found {}{}", wanted,
                  is_printable ? cat("'{}'", character) : cat("the byte {:#04x}", first),
                  first == '/' ? "; comments start with '#'" : ""));
  }

  std::string read_name() {
    // That of an extension, or of the type in an Any.
    if (accept("[")) {
      std::string name = "[";
      while (!accept("]")) {
        if (!is_name_part(peek()) && peek() != '.' && peek() != '/') fail_expecting("']'");
        name += take(1);
      }
      return name + "]";
    }
    const auto length = std::ranges::find_if_not(rest_, is_name_part) - rest_.begin();
    if (length == 0 || std::isdigit(static_cast<uint8_t>(peek())) != 0) {
      fail_expecting("a field's name");
    }
    return std::string(take(length));
  }

  void read_field(TextField& message, int depth) {
    TextField field = {.line = line_, .column = column_};
    field.name = read_name();
    const bool has_colon = accept(":") || accept("：");
    if (!accept("[")) {
      message.fields.push_back(read_value(std::move(field), has_colon, depth));
    } else if (!accept("]")) {
      do {
        message.fields.push_back(read_value(field, has_colon, depth));
      } while (accept(","));
      if (!accept("]")) fail_expecting("',' or ']'");
    }
    if (!accept(";")) accept(",");
  }

  TextField read_value(TextField field, bool has_colon, int depth) {
    if (accept("{")) {
      read_block(field, "}", depth + 1);
    } else if (accept("<")) {
      read_block(field, ">", depth + 1);
    } else if (!has_colon) {
      fail_expecting(cat("':' or '{{' after '{}'", field.name));
    } else if (!read_strings(field)) {
      read_word(field);
    }
    return field;
  }

  void read_block(TextField& message, std::string_view closer, int depth) {
    if (depth > kMaxTextNesting) {
      fail_here(cat("blocks are nested more than {} deep", kMaxTextNesting));
    }
    while (!accept(closer)) {
      if (at_end()) {
        fail("{}: '{}' has no closing '{}'; add one, or fetch the file again if it is cut short",
             message.place(), message.name, closer);
      }
      read_field(message, depth);
    }
  }

  void read_word(TextField& field) {
    field.kind = TextField::kWord;
    if (accept("-")) field.text = "-";
    if (at_end() || (!is_name_part(peek()) && peek() != '.')) {
      fail_expecting(cat("a value for '{}'", field.name));
    }
    const auto signs_exponent = [&] {
      return (peek() == '-' || peek() == '+') && (field.text.back() | 0x20) == 'e';
    };
    while (is_name_part(peek()) || peek() == '.' || signs_exponent()) field.text += take(1);
  }

  // Strings in a row are one. False if there are none.
  bool read_strings(TextField& field) {
    const auto opens = [&](const Quotes& quotes) { return accept(quotes.open); };
    for (const Quotes* quotes = nullptr;
         (quotes = std::ranges::find_if(kQuotes, opens)) != std::end(kQuotes);) {
      field.kind = TextField::kString;
      while (!take_if(quotes->close)) {
        if (rest_.empty() || peek() == '\n' || peek() == '\r') {
          fail_here(cat("the string of '{}' has no closing quote", field.name));
        }
        if (take_if("\\")) {
          read_escape(field.text);
        } else {
          field.text += take(1);
        }
      }
    }
    return field.kind == TextField::kString;
  }

  char32_t read_digits(size_t fewest, size_t most, int base) {
    const std::string_view digits = rest_.substr(0, most);
    uint32_t value = 0;
    const char* end =
        std::from_chars(digits.data(), digits.data() + digits.size(), value, base).ptr;
    if (take(end - digits.data()).size() < fewest) {
      fail_here("this is no valid escape; write a backslash as \\\\");
    }
    return value;
  }

  void read_escape(std::string& text) {
    constexpr std::string_view kLetters = "abfnrtv?\\'\"";
    constexpr std::string_view kMeanings = "\a\b\f\n\r\t\v?\\'\"";
    if (const size_t index = kLetters.find(peek()); index != std::string_view::npos) {
      take(1);
      text += kMeanings[index];
    } else if (take_if("x") || take_if("X")) {
      text += static_cast<char>(read_digits(1, 2, 16));
    } else if (peek() == 'u' || peek() == 'U') {
      const size_t digits = take(1) == "u" ? 4 : 8;
      char32_t code = read_digits(digits, digits, 16);
      // The two halves of a character in UTF-16.
      if (code >> 10 == 0x36 && take_if("\\u")) {
        code = 0x10000 + ((code & 0x3ff) << 10 | (read_digits(4, 4, 16) & 0x3ff));
      }
      if (code > 0x10ffff) fail_here("the escape is beyond Unicode");
      text += encode_utf8({&code, 1});
    } else {
      text += static_cast<char>(read_digits(1, 3, 8));
    }
  }

  std::string_view rest_;
  int line_ = 1;
  int column_ = 1;
};

}  // namespace

TextField parse_text_proto(std::string_view bytes) {
  if (is_utf16(bytes)) return Parser(encode_utf8(decode_text(bytes))).parse();
  constexpr std::string_view kMark = "\ufeff";
  return Parser(bytes.substr(bytes.starts_with(kMark) ? kMark.size() : 0)).parse();
}

}  // namespace burnish
