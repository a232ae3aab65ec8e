#include "formats/text_proto.h"

#include <gmock/gmock.h>

#include <cmath>
#include <string>
#include <utility>

#include "base/format.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace burnish {
namespace {

using namespace std::string_literals;
using testing::error_of;
using ::testing::HasSubstr;
using ::testing::StartsWith;

// One spelling for each meaning.
std::string plain(const TextField& message) {
  std::string text;
  for (const TextField& field : message.fields) {
    const std::string value = field.kind == TextField::kMessage  ? "{" + plain(field) + "}"
                              : field.kind == TextField::kString ? "'" + field.text + "'"
                                                                 : field.text;
    text += cat("{}={};", field.name, value);
  }
  return text;
}

template <class T>
T value(const std::string& spelling) {
  return parse_text_proto("v: " + spelling).get<T>("v").value();
}

TEST(TextProto, ReadsEverySpellingOfAField) {
  for (const char* text : {
           "a { n: 1 n: -2 s: \"xy\" } a {}",
           "a:{n:1,n:-2;s:'xy'};a:{},",
           "a < n: [1, - 2] s: 'x' \"y\" > a: <>",
           "a [{ n: [1] n: [] n: -2 s: '\\170\\x79' }, <>]",
           "a: [{ n: 1 n: -2 s: 'x' # one\n 'y' }] a # two\r{ } # three",
           "\ufeffa {\r\n\u00a0\u00a0n： 1\r\n\u3000n: -2\r\n\ts: “xy”\r\n}\r\na {}\x1a",
       }) {
    EXPECT_EQ(plain(parse_text_proto(text)), "a={n=1;n=-2;s='xy';};a={};") << text;
  }
  EXPECT_EQ(plain(parse_text_proto("[x.y/z] { [ e ]: f }")), "[x.y/z]={[e]=f;};");
  EXPECT_EQ(plain(parse_text_proto("\xff\xfe"
                                   "a\0:\0'\0\xe9\0'\0"s)),
            "a='é';");
  EXPECT_EQ(plain(parse_text_proto("\xfe\xff\0a\0:\0b"s)), "a=b;");
}

TEST(TextProto, ReadsEverySpellingOfAValue) {
  for (const char* text : {"26", "0x1A", "0X1a", "032"}) EXPECT_EQ(value<int64_t>(text), 26);
  EXPECT_EQ(value<int64_t>("-9223372036854775808"), INT64_MIN);
  for (const char* text : {"0.5", ".5", "5e-1", "0.05E+1", ".5f", "5.e-1F"}) {
    EXPECT_EQ(value<double>(text), 0.5) << text;
  }
  for (const char* text : {"-inf", "- Infinity", "-1e999"})
    EXPECT_EQ(value<double>(text), -INFINITY);
  EXPECT_EQ(value<double>("2f"), 2);
  EXPECT_EQ(value<double>("1e-999"), 0);
  EXPECT_TRUE(std::isnan(value<double>("NaN")));
  for (const char* text : {"true", "True", "t", "1"}) EXPECT_TRUE(value<bool>(text));
  for (const char* text : {"false", "False", "f", "0x0"}) EXPECT_FALSE(value<bool>(text));
  EXPECT_EQ(value<std::string>(R"('#\'"\\\n\0\1234\xfg')"), "#'\"\\\n\0S4\xfg"s);
  EXPECT_EQ(value<std::string>(R"('\u00e9\U0001f600\ud83d\ude00')"), "é😀😀");
}

TEST(TextProto, ErrorsGiveTheLineAndColumn) {
  const std::pair<const char*, const char*> cases[] = {
      {"a 1", "line 1, column 3: expected ':' or '{' after 'a', found '1'"},
      {"\ufeffa: 'é' }", "line 1, column 8: expected a field's name, found '}'"},
      {"a: 1\r\nb: 2\rc: \n", "line 4, column 1: expected a value for 'c', but the file ends"},
      {"a: 1\n  b {\n c: 2", "line 2, column 3: 'b' has no closing '}'"},
      {"a < }", "line 1, column 5"},
      {"a: 'b\nc'", "line 1, column 6: the string of 'a' has no closing quote"},
      {"a: 'C:\\data'", "line 1, column 8: this is no valid escape"},
      {"a: [1 2]", "line 1, column 7: expected ',' or ']'"},
      {"// note", "line 1, column 1: expected a field's name, found '/'; comments start with '#'"},
      {"a: \x01", "line 1, column 4: expected a value for 'a', found the byte 0x01"},
      {"\nv: 1\nv: 2", "line 3, column 1: 'v' was already given on line 2"},
      {" v: 1.0", "line 1, column 2: 'v' is 1.0, but must be a whole number"},
      {"v: 9223372036854775808", "line 1, column 1"},
      {"v: 08", "line 1, column 1"},
      {"v: '1'", "line 1, column 1: 'v' is in quotes"},
      {"v {}", "line 1, column 1: 'v' is a block"},
  };
  for (const auto& entry : cases) {
    EXPECT_THAT(error_of([&] { parse_text_proto(entry.first).get<int64_t>("v"); }),
                StartsWith(entry.second));
  }
}

TEST(TextProto, RefusesEndlessNesting) {
  std::string text;
  for (int depth = 0; depth < kMaxTextNesting; ++depth) text = "a{" + text + "}";
  EXPECT_EQ(error_of([&] { parse_text_proto(text); }), "no error");
  EXPECT_THAT(error_of([&] { parse_text_proto("a{" + text + "}"); }),
              HasSubstr("nested more than"));
}

TEST(TextProto, AnyTextIsReadOrRefusedWithItsPlace) {
  const std::vector<std::string> pieces = {"a", "1",  "e",  "-", ".",  ":",  "{",    "}",   "<",
                                           ">", "[",  "]",  ",", "'",  "\\", "\\u",  "\\x", "#",
                                           " ", "\n", "\r", "“", "a:", "a{", "\xe2", "\0"s};
  testing::Random random(1);
  for (int trial = 0; trial < 5000; ++trial) {
    std::string text;
    for (int64_t count = random.between(0, 8); count > 0; --count) text += random.pick(pieces);
    const std::string error = error_of([&] { parse_text_proto(text).list<double>("a"); });
    ASSERT_TRUE(error == "no error" || error.starts_with("line ")) << text << ": " << error;
  }
}

}  // namespace
}  // namespace burnish
