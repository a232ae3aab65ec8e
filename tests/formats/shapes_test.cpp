// Shapes as users state them: every spelling, every refusal, and what comes of them for a model.
#include <gmock/gmock.h>

#include <random>

#include "base/format.h"
#include "formats/shapes/atc.h"
#include "formats/shapes/stated.h"
#include "ir/text.h"
#include "support/errors.h"

namespace burnish::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(TensorInfo, ReadsEveryForm) {
  EXPECT_THAT(parse_tensor_info("input_0[0][image]:array.half(1*3*224*224)\n"
                                "ids:0:int64(1*4,1*384)\n"
                                "input_1(0):double([3*512,3*1024])\n"
                                "my flag:bool()"),
              ElementsAre(InputShapes{"input_0[0][image]", DType::kFloat16, {{1, 3, 224, 224}}},
                          InputShapes{"ids:0", DType::kInt64, {{1, 4}, {1, 384}}, true},
                          InputShapes{"input_1(0)", DType::kFloat64, {{3, 512}, {3, 1024}}},
                          InputShapes{"my flag", DType::kBool, {{}}}));
}

TEST(TensorInfo, RefusesWithLineAndColumn) {
  const std::pair<std::string, std::string> cases[] = {
      {"", "is empty"},
      {"x float(1)", "line 1, column 1: expected a name"},
      {" :float(1)", "column 2: expected a name"},
      {"a:int(1)\r\n\r\nb：flaot(1)", "line 3, column 3: 'flaot' is not a type"},
      {"x:(1)", "column 3: expected a type"},
      {"x:float", "column 8: expected a shape in parentheses, but found nothing more"},
      {"x:float(1,3,224,224)", "column 13: a range has only two ends"},
      {"x:float(2 24)", "column 11: expected '*', ',' or ')', but found '2'"},
      {"x:float(1.5)", "column 10"},
      {"x:float(-1*3)", "column 9: a size cannot be left open"},
      {"x:float(1*)", "column 11: expected a size"},
      {"x:float([])", "column 10: expected a size"},
      {"x:float([1,2)", "column 13: expected '*', ',' or ']'"},
      {"x:float(1) y", "column 12: expected the end"},
      {"x:float(8,4)", "column 9: the range from [8] to [4] shrinks"},
      {"x:float(1,4*4)", "as many sizes"},
      {"x:float(99999999999999999999)", "column 9: this size is too large"},
      {"x:float(999999999*999999999)", "column 9"},
      {"x:float(1)\nx:float(2)", "line 2, column 1: 'x' has a line already"},
      {std::string(2'000'000, ' '), "over 1 MiB"}};
  for (const auto& entry : cases) {
    EXPECT_THAT(error_of([&] { parse_tensor_info(entry.first); }), HasSubstr(entry.second));
  }
}

// Writes random inputs as Tensor Information, with a random spelling for each token.
class Scribe {
 public:
  explicit Scribe(int seed) : random_(seed) {}

  std::vector<InputShapes> inputs;

  std::string document() {
    for (int line = 1 + below(3); line > 0; --line) write_line(line);
    if (below(2) == 0) text_.insert(0, u"\ufeff");
    const int encoding = below(3);
    std::string bytes;
    for (const char16_t code : text_) bytes += encode(code, encoding);
    return bytes;
  }

  int below(size_t limit) { return static_cast<int>(random_() % limit); }

 private:
  static std::string encode(char16_t code, int encoding) {
    const auto byte = [](int value) { return static_cast<char>(value); };
    if (encoding == 1) return {byte(code), byte(code >> 8)};
    if (encoding == 2) return {byte(code >> 8), byte(code)};
    const char last = byte(0x80 | (code & 63));
    if (code < 0x80) return {byte(code)};
    if (code < 0x800) return {byte(0xc0 | code >> 6), last};
    return {byte(0xe0 | code >> 12), byte(0x80 | (code >> 6 & 63)), last};
  }

  void write(std::initializer_list<std::u16string_view> spellings) {
    constexpr std::u16string_view kGaps[] = {u"", u"", u" ", u"\t", u"\u00a0", u"\u3000 "};
    text_ += spellings.begin()[below(spellings.size())];
    text_ += kGaps[below(std::size(kGaps))];
  }

  void write_ascii(const std::string& text) { write({std::u16string(text.begin(), text.end())}); }

  void write_line(int number) {
    const bool is_set = below(2) == 0;
    InputShapes input = {cat("input_{}{}", number, below(2) == 0 ? "" : "(1)[a:b]")};
    input.is_range = !is_set && below(2) == 0;
    Shape shape(1 + below(4));
    for (int i = is_set ? 1 + below(4) : 1 + input.is_range; i > 0; --i) {
      for (int64_t& size : shape) size += below(300);
      input.shapes.push_back(shape);
    }
    write_ascii(input.name);
    write({u":", u"："});
    write({u"", u"array.", u"ARRAY．"});
    input.dtype = number == 1 ? DType::kFloat32 : DType::kInt64;
    number == 1 ? write({u"float", u"FLOAT", u"Float32"}) : write({u"int64", u"INT64", u"long"});
    write({u"(", u"（"});
    if (is_set) write({u"[", u"［", u"【"});
    for (size_t i = 0; i < input.shapes.size(); ++i) {
      if (i > 0) write({u",", u"，"});
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (axis > 0) write({u"*", u"x", u"X", u"×", u"＊"});
        write_ascii(cat("{}", input.shapes[i][axis]));
      }
    }
    if (is_set) write({u"]", u"］", u"】"});
    write({u")", u"）"});
    write({u"\n", u"\r\n", u"\r", u"\n \r\n"});
    inputs.push_back(input);
  }

  std::mt19937 random_;
  std::u16string text_;
};

TEST(TensorInfo, EverySpellingReadsAsTheCleanForm) {
  for (int seed = 0; seed < 500; ++seed) {
    Scribe scribe(seed);
    const std::string text = scribe.document();
    EXPECT_EQ(parse_tensor_info(text), scribe.inputs) << "seed " << seed;
  }
}

TEST(TensorInfo, DamagedTextIsReadOrRefusedWithItsPlace) {
  for (int seed = 0; seed < 2000; ++seed) {
    Scribe scribe(seed);
    std::string text = scribe.document();
    text[scribe.below(text.size())] = static_cast<char>(scribe.below(256));
    if (seed % 2 == 0) text.resize(1 + scribe.below(text.size()));
    EXPECT_THAT(error_of([&] { parse_tensor_info(text); }),
                ContainsRegex("no error|is empty|line [0-9]+, column [0-9]+"));
  }
}

// Each point's shapes, as in "[1,4] -; [1,8] -", or the error.
template <class Parse>
std::string points_for(std::string_view inputs, const Parse& parse) {
  std::vector<std::string> points;
  const std::string error = error_of([&] {
    for (const TuningPoint& point : tuning_points(parse_graph(inputs), parse())) {
      std::vector<std::string> shapes;
      for (const auto& shape : point.shapes) shapes.push_back(shape ? cat("{}", *shape) : "-");
      points.push_back(join(shapes, " "));
    }
  });
  return points.empty() ? error : join(points, "; ");
}

constexpr std::string_view kText = "input ids: int64[n,len]\ninput mask: int64[n,len]\noutput ids";
constexpr std::string_view kImages = "input a: float32[n,3,h,w]\ninput b: float32[m,4]\noutput a";

TEST(TuningPoints, FollowTensorInformation) {
  const std::pair<std::string, std::string> cases[] = {
      {"ids:int64(1*4,1*384)\nmask:int32(1*4,1*384)",
       "[1,4] [1,4]; [1,194] [1,194]; [1,384] [1,384]"},
      {"input_1:int64([2*8,1*4,2*8])", "- [2,8]; - [1,4]"},
      {"ids:0:int64(1*1,1*2)", "[1,1] -; [1,2] -"},
      {"input_0 （mask）:int64(1*4)", "- [1,4]"},
      {"input_0[1]:int64(1*4)\ninput_0[0]:int64(1*4)", "[1,4] [1,4]"},
      {"ids:int64(1*4,1*8)\nmask:int64([1*4,1*8])", "[1,4] [1,4]; [1,8] [1,8]"},
      {"input_0[0]:int64(1*4)", "not an input; the model's inputs are: ids, mask"},
      {"input_2:int64(1*4)", "not an input"},
      {"ids:int64(1*4)\ninput_0:int64(1*4)", "both state the shapes of input 'ids'"},
      {"ids:float(1*4)", "stated as float32, but the model takes int64[n,len]"},
      {"ids:int64(1,4)", "a range with the end [1], but the model takes"},
      {"ids:int64(1*4)\nmask:int64(1*5)", "'len' is stated as 4 for input 'ids' but 5"},
      {"ids:int64([1*4,1*5])\nmask:int64([1*4,1*5,1*6])", "they advance together"}};
  for (const auto& entry : cases) {
    EXPECT_THAT(points_for(kText, [&] { return parse_tensor_info(entry.first); }),
                HasSubstr(entry.second));
  }
  const auto nested = [] {
    return parse_tensor_info("input_1[z]:float(2*4)\ninput_0(0)[1]:float(1*3*8*8)");
  };
  EXPECT_EQ(points_for(kImages, nested), "[1,3,8,8] [2,4]");
}

TEST(TuningPoints, RoundTheMiddleToWhatDividesBothEnds) {
  const std::vector<TuningPoint> points =
      tuning_points(parse_graph(kImages), parse_tensor_info("a:float(1*3*224*224,1*3*512*224)"));
  ASSERT_EQ(points.size(), 3);
  EXPECT_EQ(points[1].rounded, StatedShapes({Shape{1, 3, 352, 224}, std::nullopt}));
  EXPECT_FALSE(points[0].rounded || points[2].rounded);
}

TEST(TuningPoints, FollowAtcFlags) {
  const std::pair<AtcShapes, std::string> cases[] = {
      {{"a:1,3,8,8;b:1,4;"}, "[1,3,8,8] [1,4]"},
      {{"a:0: 1~8，3,-1,8"}, "[1,3,-1,8] -; [4,3,-1,8] -; [8,3,-1,8] -"},
      {{"a:-1,3,8,8;b:-1,4", "1,2"}, "[1,3,8,8] [1,4]; [2,3,8,8] [2,4]"},
      {{"a:1,3,-1,-1;b:1,4", {}, "8,9;16,17"}, "[1,3,8,9] [1,4]; [1,3,16,17] [1,4]"},
      {{"a:-1,3,8,-1;b:-1,4", {}, {}, "1,2,3;4,5,6"}, "[1,3,8,2] [3,4]; [4,3,8,5] [6,4]"},
      {{"a:1,4,8,8"}, "only its open sizes"},
      {{"b:"}, "stated as [], but"},
      {{"1,3"}, "--input_shape, column 1: expected a name"},
      {{"a:1,-2"}, "column 5: the only negative size"},
      {{"a:1*3"}, "column 4: expected ',' or ';'"},
      {{"a:8~1"}, "shrinks"},
      {{{}, "1,2"}, "needs --input_shape with -1"},
      {{"a:1,3,-1,8", "1,2"}, "-1 for the batch size alone"},
      {{"a:-1,3,8,8", "1,x"}, "--dynamic_batch_size, column 3"},
      {{"a:1,3,-1,-1", {}, "8;9"}, "'8' is not a height and a width"},
      {{"a:-1,3,-1,8", {}, {}, "1,2;3"}, "the group '3' must have a size for each -1"},
      {{"a:-1,3,1~8,8", {}, {}, "1;2"}, "cannot go with a range"},
      {{"a:-1,3,8,8", "1", {}, "1"}, "only one of"}};
  for (const auto& entry : cases) {
    EXPECT_THAT(points_for(kImages, [&] { return parse_atc_shapes(entry.first); }),
                HasSubstr(entry.second));
  }
  EXPECT_THAT(parse_out_nodes("n:0; /a/b c:1;"), ElementsAre("n:0", "/a/b c:1"));
  EXPECT_THAT(error_of([] { parse_out_nodes("n:0;;m:0"); }), HasSubstr("column 5"));
}

}  // namespace
}  // namespace burnish::testing
