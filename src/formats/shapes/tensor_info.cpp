// Tensor Information: a line `element:dtype(shape)` for each input.
#include <unistd.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "formats/shapes/scanner.h"
#include "formats/shapes/stated.h"

namespace burnish {
namespace {

constexpr size_t kMaxBytes = size_t{1} << 20;
constexpr std::string_view kForm = "input_0:float(1*3*224*224)";

// Beside NumPy's sized names: C's, as PyTorch reads them, and NumPy's other ones.
constexpr std::pair<std::string_view, DType> kTypeNames[] = {
    {"float", DType::kFloat32},  {"single", DType::kFloat32}, {"fp32", DType::kFloat32},
    {"half", DType::kFloat16},   {"fp16", DType::kFloat16},   {"bf16", DType::kBFloat16},
    {"double", DType::kFloat64}, {"fp64", DType::kFloat64},   {"char", DType::kInt8},
    {"byte", DType::kUint8},     {"ubyte", DType::kUint8},    {"short", DType::kInt16},
    {"ushort", DType::kUint16},  {"int", DType::kInt32},      {"intc", DType::kInt32},
    {"uintc", DType::kUint32},   {"long", DType::kInt64},     {"longlong", DType::kInt64},
    {"intp", DType::kInt64},     {"bool_", DType::kBool},     {"ulonglong", DType::kUint64},
};

DType read_dtype(Scanner& line) {
  size_t start = line.position();
  std::string name = line.word();
  // To a model, a NumPy array and a framework's tensor are the same.
  if (name == "array" && line.accept('.')) {
    start = line.position();
    name = line.word();
  }
  if (name.empty()) line.fail_expecting("a type, such as float or int64");
  if (const std::optional<DType> dtype = dtype_from_name(name)) return *dtype;
  for (const auto& [alias, dtype] : kTypeNames) {
    if (name == alias) return dtype;
  }
  line.fail_at(start, cat("'{}' is not a type; use float, half, double, int32, int64, bool or "
                          "another of NumPy's names",
                          name));
}

Shape read_shape(Scanner& line) {
  Shape shape;
  do {
    if (line.sees('-') || line.sees('?')) {
      line.fail_at(line.position(), "a size cannot be left open; give a range, as in 1*4,1*384");
    }
    shape.push_back(line.size());
  } while (line.accept('*') || line.accept('x'));
  return shape;
}

// All that follows the opening parenthesis.
void read_shapes(Scanner& line, InputShapes& input) {
  if (line.accept(')')) {
    input.shapes.emplace_back();
    return;
  }
  const bool is_set = line.accept('[');
  do {
    if (!is_set && input.shapes.size() == 2) {
      line.fail_at(line.position(),
                   "a range has only two ends; join sizes with '*', as in 1*3*224*224, and put a "
                   "set of shapes in brackets");
    }
    input.shapes.push_back(read_shape(line));
  } while (line.accept(','));
  if (is_set) line.expect(']', "'*', ',' or ']'");
  line.expect(')', is_set ? "')'" : "'*', ',' or ')'");
  input.is_range = !is_set && input.shapes.size() == 2;
}

InputShapes read_line(Scanner& line) {
  InputShapes input = {line.name_until('\n', kForm)};
  input.dtype = read_dtype(line);
  line.expect('(', "a shape in parentheses");
  const size_t start = line.position();
  read_shapes(line, input);
  line.expect_end("the end of the line");
  if (const std::string fault = find_fault(input); !fault.empty()) line.fail_at(start, fault);
  return input;
}

std::vector<InputShapes> parse(std::string_view bytes, const std::string& source) {
  if (bytes.size() > kMaxBytes) fail("{}: is over 1 MiB; give a line for each input", source);
  const std::u32string text = decode_text(bytes);
  std::vector<InputShapes> inputs;
  std::set<std::string> names;
  int number = 0;
  for (const std::u32string_view content : split_lines(text)) {
    Scanner line(content, cat("{}, line {}", source, ++number));
    if (line.at_end()) continue;
    const size_t start = line.position();
    const InputShapes& input = inputs.emplace_back(read_line(line));
    if (!names.insert(input.name).second) {
      line.fail_at(start, cat("'{}' has a line already; put its shapes in one set", input.name));
    }
  }
  if (inputs.empty()) fail("{}: is empty; give a line such as {} for each input", source, kForm);
  return inputs;
}

}  // namespace

// What has neither a colon nor a parenthesis was surely meant as a path.
bool names_tensor_info_file(const std::string& value) {
  return access(value.c_str(), F_OK) == 0 ||
         (!trimmed(value).empty() &&
          plain_spelling(value).find_first_of(":(") == std::string::npos);
}

std::vector<InputShapes> parse_tensor_info(std::string_view text) {
  return parse(text, "Tensor Information");
}

std::vector<InputShapes> read_tensor_info(const std::string& path) {
  return parse(MappedFile::open(path)->bytes(), path);
}

}  // namespace burnish
