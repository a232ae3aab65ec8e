#include "profile/source_code.h"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/format.h"
#include "support/folder.h"
#include "support/tensors.h"

namespace burnish::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

std::vector<std::string> frames_of(std::string_view stack) {
  std::vector<std::string> frames;
  for (const SourceLine& frame : parse_stack(stack)) {
    frames.push_back(cat("{}|{}|{}", frame.file, frame.line, frame.function));
  }
  return frames;
}

TEST(Stacks, OfTheTracerLoseOnlyPyTorchsOwnFrames) {
  EXPECT_THAT(frames_of("/env/site-packages/torch/nn/modules/conv.py(548): _conv_forward\n"
                        "/my work (2)/torch/net.py(12): <listcomp>\r\n"
                        "/env/site-packages/timm/vit.py(7): forward"),
              ElementsAre("/my work (2)/torch/net.py|12|<listcomp>",
                          "/env/site-packages/timm/vit.py|7|forward"));
}

TEST(Stacks, OfPythonAreTurnedInnermostFirst) {
  EXPECT_THAT(frames_of("File \"a.py\", line 3, in forward\n    return f(4): odd\n"
                        "  File \"b.py\", line 20\n    x = y\n    ~~~~~ <--- HERE\n"),
              ElementsAre("b.py|20|", "a.py|3|forward"));
}

TEST(Stacks, AreNotFoundInProse) {
  for (const char* text : {"", "Scales (twice): see the paper", "f(0): x", "(3): x", "f(-1): x",
                           "f(99999999999): x", "File \"a.py\", line", "File \", line 3"}) {
    EXPECT_THAT(parse_stack(text), IsEmpty()) << text;
  }
}

TEST(Stacks, OfRandomPiecesGiveOnlyFramesThatTheyHold) {
  const std::vector<std::string> pieces = {"File \"", "\", line ", ", in ", "(", "): ", "\n",
                                           "\r",      "12",        "a.py",  " ", "-",   "\xff"};
  Random random(0);
  int found = 0;
  for (int trial = 0; trial < 50'000; ++trial) {
    std::string stack;
    for (int64_t count = random.between(0, 12); count > 0; --count) stack += random.pick(pieces);
    for (const SourceLine& frame : parse_stack(stack)) {
      ++found;
      ASSERT_THAT(stack, ::testing::HasSubstr(frame.file));
      ASSERT_THAT(stack, ::testing::HasSubstr(std::to_string(frame.line)));
      ASSERT_GT(frame.line, 0);
    }
  }
  EXPECT_GT(found, 20);
}

std::string text_at(const std::string& path, int line) {
  return SourceCode().resolve({.stack = cat("{}({}): forward", path, line)}).line().text;
}

TEST(SourceFiles, ReadAlikeHoweverTheyWereSaved) {
  const TemporaryFolder folder;
  for (const char* text : {"a = 1\n\n  b = 2\n",
                           "\xef\xbb\xbf"
                           "a = 1\r\n\r\n\tb = 2 ",
                           "a = 1\r\rb = 2"}) {
    const std::string path = folder.write("net.py", text);
    EXPECT_EQ(text_at(path, 1), "a = 1");
    EXPECT_EQ(text_at(path, 3), "b = 2");
    EXPECT_EQ(text_at(path, 4), "");
  }
}

TEST(SourceFiles, ThatAreNotPythonAreNeverShown) {
  const TemporaryFolder folder;
  const std::string notes = folder.write("notes.txt", "private");
  std::filesystem::create_symlink(notes, folder.path("link.py"));
  std::filesystem::create_directory(folder.path("folder.py"));
  ASSERT_EQ(mkfifo(folder.path("pipe.py").c_str(), 0600), 0);
  folder.write("huge.py", std::string(5 << 20, 'x'));
  for (const char* name : {"notes.txt", "link.py", "folder.py", "pipe.py", "huge.py", "gone.py"}) {
    EXPECT_EQ(text_at(folder.path(name), 1), "") << name;
  }
}

}  // namespace
}  // namespace burnish::testing
