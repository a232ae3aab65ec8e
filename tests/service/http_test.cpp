#include <gmock/gmock.h>

#include "base/format.h"
#include "service/http/multipart.h"
#include "service/http/url.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace burnish::service::http {
namespace {

using burnish::testing::error_of;
using burnish::testing::Random;
using ::testing::HasSubstr;

using Parts = std::vector<std::pair<std::string, std::string>>;

// Hands `body` over in pieces of random sizes. A part is its file's name and its bytes.
Parts read_form(std::string_view body, Random& random) {
  Multipart form("multipart/form-data; charset=utf-8; boundary=\"-b\"", [&] {
    const std::string_view piece = body.substr(0, random.between(1, 12));
    body.remove_prefix(piece.size());
    return piece;
  });
  Parts parts;
  while (const std::optional<Multipart::Part> part = form.next()) {
    std::string& bytes = parts.emplace_back(part->filename.value_or("none"), "").second;
    for (auto piece = form.read_piece(); !piece.empty(); piece = form.read_piece()) bytes += piece;
  }
  return parts;
}

std::string write_form(const Parts& parts) {
  std::string body;
  for (const auto& [name, bytes] : parts) {
    body += cat("---b\r\ncontent-disposition: form-data; name=f; filename=\"{}\"\r\n\r\n{}\r\n",
                name, bytes);
  }
  return body + "---b--\r\n";
}

// Their bytes are full of the delimiter's beginnings.
Parts random_parts(Random& random) {
  Parts parts(random.between(0, 3));
  for (auto& [name, bytes] : parts) {
    name = random.pick<std::string>({"a.onnx", "a; name=b", "C:\\models\\a", ""});
    while (random.chance(0.85)) {
      bytes += random.pick<std::string>({"\r\n", "-", "\r\n---", "xb", std::string(1, '\0')});
    }
  }
  return parts;
}

TEST(Multipart, ReadsBackWhereverThePiecesEnd) {
  for (int seed = 0; seed < 500; ++seed) {
    Random random(seed);
    const Parts parts = random_parts(random);
    ASSERT_EQ(read_form(write_form(parts), random), parts) << "seed " << seed;
  }
}

TEST(Multipart, RefusesEveryTruncation) {
  Random random(0);
  const std::string body = write_form({{"a", "first"}, {"b", "second"}});
  for (size_t size = 0; size + 2 < body.size(); ++size) {
    EXPECT_THAT(error_of([&] { read_form(body.substr(0, size), random); }),
                HasSubstr("ends before"));
  }
}

TEST(Url, ReadsAddressesAsPeopleTypeThem) {
  for (const auto& [typed, meant] : std::vector<std::pair<const char*, const char*>>{
           {"localhost:8000", "http://localhost:8000"},
           {" HTTP://box/ ", "http://box:80"},
           {"http://[::1]:81/burnish/", "http://[::1]:81/burnish"},
           {"http://127.0.0.1:8000/#token=abc", "http://127.0.0.1:8000"}}) {
    EXPECT_EQ(to_string(Url::parse(typed)), meant);
  }
  for (const char* typed : {"", "box:port", "box:70000", "a b", "box/a\r\nHost: other"}) {
    EXPECT_THAT(error_of([&] { Url::parse(typed); }), HasSubstr("is not an address"));
  }
}

TEST(Url, EscapesEveryByteAndReadsItBack) {
  std::string bytes;
  for (int byte = 0; byte < 256; ++byte) bytes += static_cast<char>(byte);
  EXPECT_THAT(escape(bytes), ::testing::MatchesRegex("[-._~%0-9A-Za-z]+"));
  EXPECT_EQ(unescape(escape(bytes)), bytes);
  EXPECT_EQ(unescape("100% %4 %zz %4g %41 %"), "100% %4 %zz %4g A %");
}

}  // namespace
}  // namespace burnish::service::http
