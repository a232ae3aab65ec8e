// Reads short texts as people paste and save them: in any usual encoding, with stray spaces, and
// with the full-width punctuation of Chinese and Japanese keyboards.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace burnish {

// By its byte-order mark or its zeros.
bool is_utf16(std::string_view bytes);
// Bytes that are neither UTF-16 nor UTF-8 are read as Latin-1.
std::u32string decode_text(std::string_view bytes);
std::string encode_utf8(std::u32string_view text);

// Lines end in LF, CRLF or CR.
std::vector<std::u32string_view> split_lines(std::u32string_view text);

// A name without spaces and with plain punctuation, so that two spellings of it compare equal.
std::string plain_spelling(std::string_view name);

// Walks along one line. It skips spaces between tokens, and sees punctuation in its ASCII form.
class Scanner {
 public:
  // `place` starts each error, as in "line 3".
  Scanner(std::u32string_view line, std::string place);

  // Of the next token.
  size_t position();
  bool at_end() { return position() == line_.size(); }
  bool sees(char symbol);
  bool accept(char symbol);
  // `wanted` is for the error, as in "'*' or ')'".
  void expect(char symbol, std::string_view wanted);
  void expect_end(std::string_view wanted);

  // A whole number, 0 or more.
  int64_t size();
  // ASCII letters, digits and underscores, in lower case. Empty if there are none.
  std::string word();
  // All before the next `stop` or the end, without the spaces around it.
  std::string text_until(char stop);
  // The same up to the last colon before `stop`, which is consumed: a name may hold colons itself.
  // `form` shows how it should look, for the error.
  std::string name_until(char stop, std::string_view form);

  [[noreturn]] void fail_at(size_t position, std::string_view message) const;
  [[noreturn]] void fail_expecting(std::string_view wanted);

 private:
  char32_t current() const { return next_ < plain_.size() ? plain_[next_] : 0; }
  size_t find_stop(char stop) const;
  std::string take_text(size_t end);

  std::u32string_view line_;
  std::u32string plain_;
  std::string place_;
  size_t next_ = 0;
};

}  // namespace burnish
