#include <algorithm>
#include <cctype>
#include <charconv>
#include <unordered_map>

#include "base/error.h"
#include "ir/elements.h"
#include "ir/text.h"

namespace burnish {
namespace {

template <class T>
std::optional<T> to_number(std::string_view text) {
  T value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

// The same elements on every platform, which the standard distributions do not promise.
Tensor seeded_tensor(DType dtype, Shape shape, std::string_view seed) {
  uint64_t state = 0;
  const auto mix = [&](uint64_t input) {
    state = (state ^ state >> 29 ^ input) * 6364136223846793005ULL + 1442695040888963407ULL;
    return state >> 40;
  };
  for (const char c : seed) mix(static_cast<unsigned char>(c));
  Tensor tensor(DType::kFloat32, std::move(shape));
  const bool whole = !is_float(dtype);
  for (float& value : tensor.values<float>()) {
    const uint64_t bits = mix(0);
    value = whole ? static_cast<float>(bits >> 23) : static_cast<float>(bits) * 0x1p-23F - 1;
  }
  return converted(tensor, dtype);
}

// Splits the text into words, strings and punctuation. Line ends count as spaces.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  // Where the token that was looked at last starts.
  std::string location() const {
    const std::string_view before = text_.substr(0, token_);
    return cat("line {}, column {}", std::ranges::count(before, '\n') + 1,
               token_ - (before.rfind('\n') + 1) + 1);
  }

  bool at_end() {
    peek();
    return position_ == text_.size();
  }

  // The next token's first character.
  char peek() {
    bool comment = false;
    for (; position_ < text_.size(); ++position_) {
      const auto c = static_cast<unsigned char>(text_[position_]);
      comment = c == '#' || (comment && c != '\n');
      if (!comment && !std::isspace(c)) break;
    }
    token_ = position_;
    return position_ < text_.size() ? text_[position_] : '\0';
  }

  bool accept(char c) {
    if (peek() != c) return false;
    ++position_;
    return true;
  }

  void expect(char c) {
    if (!accept(c)) fail("expected '{}'", c);
  }

  bool accept_word(std::string_view wanted) {
    if (peek_word() != wanted) return false;
    position_ += wanted.size();
    return true;
  }

  // A name or a number; empty if the next token is neither.
  std::string_view peek_word() {
    peek();
    size_t end = position_;
    while (end < text_.size() && is_word_part(text_[end])) ++end;
    return text_.substr(position_, end - position_);
  }

  std::string_view word(std::string_view what) {
    const std::string_view text = peek_word();
    if (text.empty()) fail("expected {}", what);
    position_ += text.size();
    return text;
  }

  template <class T>
  T number() {
    const std::string_view text = word("a number");
    const std::optional<T> value = to_number<T>(text);
    if (!value) fail("'{}' is not a valid {}", text, dtype_of<T>());
    return *value;
  }

  std::string name() { return peek() == '"' ? string() : std::string(word("a name")); }

  std::string string() {
    expect('"');
    std::string text;
    for (char c = next_in_string(); c != '"'; c = next_in_string()) {
      text += c == '\\' ? escape() : c;
    }
    return text;
  }

  // All up to the next comma outside parentheses, or the next `]`.
  std::string_view expression() {
    peek();
    for (int depth = 0; position_ < text_.size(); ++position_) {
      const char c = text_[position_];
      if (c == ']' || c == '\n' || (c == ',' && depth <= 0)) break;
      if (c == '(' || c == ')') depth += c == '(' ? 1 : -1;
    }
    const std::string_view text = text_.substr(token_, position_ - token_);
    return text.substr(0, text.find_last_not_of(' ') + 1);
  }

  // Calls item() for each entry of a list whose opening bracket has been read.
  template <class Item>
  void list(char close, const Item& item) {
    if (accept(close)) return;
    do {
      item();
    } while (accept(','));
    expect(close);
  }

 private:
  static bool is_word_part(unsigned char c) {
    return std::isalnum(c) || c == '_' || c == '.' || c == '-' || c == '+';
  }

  char next_in_string() {
    if (position_ == text_.size() || text_[position_] == '\n') fail("the string does not end");
    return text_[position_++];
  }

  char escape() {
    const char c = next_in_string();
    if (c == '"' || c == '\\') return c;
    if (c != 'x') fail("the string has the unknown escape '\\{}'", c);
    const std::string digits = {next_in_string(), next_in_string()};
    uint8_t byte = 0;
    if (std::from_chars(digits.data(), digits.data() + 2, byte, 16).ptr != digits.data() + 2) {
      fail("'\\x' needs two hexadecimal digits");
    }
    return static_cast<char>(byte);
  }

  std::string_view text_;
  size_t position_ = 0;
  size_t token_ = 0;
};

Dim parse_dim(Scanner& in) {
  if (in.peek() == '"') return Dim::symbol(in.string());
  const std::string_view text = in.expression();
  if (text.empty()) fail("expected a size");
  if (const std::optional<int64_t> size = to_number<int64_t>(text)) {
    if (*size < 0) fail("a size cannot be negative");
    return *size;
  }
  return text.find_first_of("?+-*(") == std::string_view::npos ? Dim::symbol(text) : Dim::unknown();
}

Type parse_type(Scanner& in) {
  const bool is_sequence = in.accept_word("sequence") && in.accept_word("of");
  const std::string_view name = in.word("an element type");
  const std::optional<DType> dtype = dtype_from_name(name);
  if (!dtype) fail("'{}' is not an element type", name);
  Type type = {.dtype = *dtype, .form = is_sequence ? Form::kSequence : Form::kTensor};
  in.expect('[');
  if (in.accept_word("...")) {
    in.expect(']');
    return type;
  }
  type.shape.emplace();
  in.list(']', [&] { type.shape->push_back(parse_dim(in)); });
  return type;
}

template <class T>
std::vector<T> parse_numbers(Scanner& in) {
  std::vector<T> values;
  in.expect('[');
  in.list(']', [&] { values.push_back(in.number<T>()); });
  return values;
}

Tensor parse_tensor(Scanner& in, std::string_view seed) {
  const Type type = parse_type(in);
  const std::optional<Shape> shape = type.static_shape();
  if (!shape) fail("a constant's sizes must be numbers");
  if (!in.accept('=')) return seeded_tensor(type.dtype, *shape, seed);
  const auto as = [&]<class T>(T) {
    return converted(Tensor::of(*shape, parse_numbers<T>(in)), type.dtype);
  };
  if (type.dtype == DType::kFloat64) return as(double{});
  if (type.dtype == DType::kUint64) return as(uint64_t{});
  return is_float(type.dtype) ? as(float{}) : as(int64_t{});
}

bool is_whole(std::string_view number) {
  return number.find_first_not_of("-0123456789") == std::string_view::npos;
}

Attribute parse_attribute(Scanner& in, std::string_view name) {
  if (in.peek() == '"') return in.string();
  if (dtype_from_name(in.peek_word())) return parse_tensor(in, name);
  if (in.accept_word("floats")) return parse_numbers<float>(in);
  if (Scanner ahead = in; ahead.accept('[')) {
    while (is_whole(ahead.peek_word()) && ahead.accept_word(ahead.peek_word())) {
      if (!ahead.accept(',')) return parse_numbers<int64_t>(in);
    }
    return parse_numbers<float>(in);
  }
  if (is_whole(in.peek_word())) return in.number<int64_t>();
  return in.number<float>();
}

class Parser {
 public:
  Parser(Scanner& in, int depth) : in_(in), depth_(depth) {}

  Graph parse() {
    while (depth_ > 0 ? !in_.accept('}') : !in_.at_end()) parse_statement();
    return std::move(graph_);
  }

 private:
  void parse_statement() {
    if (accept_keyword("input")) {
      const ValueId id = graph_.inputs.emplace_back(define());
      if (depth_ > 0 && in_.peek() != ':') return;
      in_.expect(':');
      graph_[id].type = parse_type(in_);
    } else if (accept_keyword("const")) {
      Value& value = graph_[define()];
      in_.expect(':');
      value.constant = parse_tensor(in_, value.name);
      value.type = type_of(*value.constant);
    } else if (accept_keyword("output")) {
      parse_output();
    } else {
      parse_node();
    }
  }

  // Values are often called "input" or "output" themselves.
  bool accept_keyword(std::string_view keyword) {
    Scanner ahead = in_;
    return ahead.accept_word(keyword) && ahead.peek() != '=' && ahead.peek() != ',' &&
           in_.accept_word(keyword);
  }

  void parse_output() {
    std::string name = in_.name();
    if (std::ranges::find(graph_.outputs, name, &Output::name) != graph_.outputs.end()) {
      fail("two outputs are named '{}'", name);
    }
    const bool renamed = Scanner(in_).peek() == '=' && in_.accept('=');
    const ValueId id = find(renamed ? in_.name() : name);
    graph_.outputs.push_back({std::move(name), id});
  }

  void parse_node() {
    Node node;
    const auto first_output = static_cast<ValueId>(graph_.values.size());
    do {
      node.outputs.push_back(in_.accept_word("_") ? kNoValue : define());
    } while (in_.accept(','));
    in_.expect('=');
    node.op = in_.name();
    in_.expect('(');
    in_.list(')', [&] {
      const ValueId id = in_.accept_word("_") ? kNoValue : find(in_.name());
      if (id >= first_output) fail("'{}' is used before it is defined", graph_[id].name);
      node.inputs.push_back(id);
    });
    if (in_.accept('{')) parse_attributes(node.attributes);
    if (in_.accept(':')) parse_output_types(first_output);
    while (accept_keyword("body")) {
      if (depth_ == kMaxNesting) fail("bodies are nested more than {} deep", kMaxNesting);
      in_.expect('{');
      node.bodies.push_back(Parser(in_, depth_ + 1).parse());
    }
    graph_.nodes.push_back(std::move(node));
  }

  void parse_attributes(Attributes& attributes) {
    in_.list('}', [&] {
      const std::string name = in_.name();
      if (attributes.has(name)) fail("the attribute '{}' is given twice", name);
      in_.expect('=');
      attributes.set(name, parse_attribute(in_, name));
    });
  }

  void parse_output_types(ValueId first) {
    for (ValueId id = first; id < std::ssize(graph_.values); ++id) {
      if (id > first) in_.expect(',');
      graph_[id].type = parse_type(in_);
    }
  }

  ValueId define() {
    const std::string name = in_.name();
    const ValueId id = graph_.add_value(name);
    if (!ids_.emplace(name, id).second) fail("'{}' is defined twice", name);
    return id;
  }

  ValueId find(const std::string& name) const {
    const auto entry = ids_.find(name);
    if (entry == ids_.end()) fail("'{}' is used before it is defined", name);
    return entry->second;
  }

  Scanner& in_;
  int depth_;
  Graph graph_;
  std::unordered_map<std::string, ValueId> ids_;
};

}  // namespace

Graph parse_graph(std::string_view text) {
  Scanner in(text);
  try {
    return Parser(in, 0).parse();
  } catch (const Error&) {
    rethrow_with_context(in.location());
  }
}

}  // namespace burnish
