#include "formats/tensor_file.h"

#include <gmock/gmock.h>
#include <zip.h>

#include "base/format.h"
#include "ir/elements.h"
#include "protos.h"
#include "support/errors.h"
#include "support/folder.h"
#include "support/tensors.h"

namespace burnish::testing {
namespace {

using namespace std::string_literals;
using ::testing::HasSubstr;

std::string npy(std::string_view type, std::string_view shape, const std::string& elements,
                std::string_view fortran = "False", char version = 1) {
  const std::string header =
      cat("{{'descr': {}, 'fortran_order': {}, 'shape': {}, }}\n", type, fortran, shape);
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(header.size());
  return "\x93NUMPY"s + version + '\0' + length + header + elements;
}

std::string npz(const std::vector<std::pair<std::string, std::string>>& entries, int method) {
  const TemporaryFolder folder;
  zip_t* archive = zip_open(folder.path("a").c_str(), ZIP_CREATE, nullptr);
  for (const auto& [name, bytes] : entries) {
    zip_source_t* source = zip_source_buffer(archive, bytes.data(), bytes.size(), 0);
    zip_set_file_compression(archive, zip_file_add(archive, name.c_str(), source, 0), method, 0);
  }
  zip_close(archive);
  return folder.read("a");
}

std::string two_arrays(int method) {
  return npz({{"b:0.npy", npy("'|u1'", "(2,)", "AB")},
              {"__MACOSX/._b.npy", "junk"},
              {"a.npy", npy("'<i2'", "()", "\x01\x01")}},
             method);
}

class TensorFile : public ::testing::Test {
 protected:
  // What a file of these bytes holds, or the error.
  std::string read(const std::string& bytes) const {
    std::vector<std::string> lines;
    const std::string error = error_of([&] {
      for (const auto& [name, tensor] : read_tensors(folder.write("data", bytes))) {
        lines.push_back(cat("{}={}{}{}", name, tensor.dtype(), tensor.shape(), to_doubles(tensor)));
      }
    });
    return lines.empty() ? "error: " + error : join(lines, " ");
  }

  TemporaryFolder folder;
};

TEST_F(TensorFile, ReadsEveryFormAsThePlainOne) {
  const std::pair<std::string, const char*> cases[] = {
      {npy("'<f4'", "()", "\0\0\x80\x3f"s), "=float32[][1]"},
      {npy("'>f4'", "(1,)", "\x3f\x80\0\0"s), "=float32[1][1]"},
      {npy("'<f2'", "(1,)", "\0\xc0"s, "False", 2), "=float16[1][-2]"},
      {npy("\"|i1\"", "(1L, 2L)", "\xff\x01", "False", 3), "=int8[1,2][-1,1]"},
      {npy("'|u1'", "(2, 3)", "\1\4\2\5\3\6", "True"), "=uint8[2,3][1,2,3,4,5,6]"},
      {npy("'<i8'", "(0, 3)", ""), "=int64[0,3][]"},
      {two_arrays(ZIP_CM_STORE), "b:0=uint8[2][65,66] a=int16[][257]"},
      {two_arrays(ZIP_CM_DEFLATE), "b:0=uint8[2][65,66] a=int16[][257]"},
      {tensor_header("ids", 7, {2}) + field(7, 4) + field(7, 5), "ids=int64[2][4,5]"},
  };
  for (const auto& [bytes, expected] : cases) EXPECT_EQ(read(bytes), expected);
}

TEST_F(TensorFile, BoolsBecomeZeroOrOne) {
  const std::string path = folder.write("a", npy("'|b1'", "(3,)", "\0\2\xff"s));
  EXPECT_EQ(bytes_of(read_tensors(path)[0].tensor), "\0\1\1"s);
}

TEST_F(TensorFile, NamesTheCauseAndTheCure) {
  // The uncompressed size stands 22 bytes into an entry's header, and 24 into the directory's.
  const auto claiming = [](const std::string& size) {
    std::string bytes =
        npz({{"a.npy", npy("'|u1'", "(99,)", std::string(99, 'x'))}}, ZIP_CM_DEFLATE);
    return bytes.replace(22, 4, size).replace(bytes.rfind("PK\x01\x02") + 24, 4, size);
  };
  const std::pair<std::string, const char*> cases[] = {
      {"", "empty"},
      {"1.0,2.0\n", "is text, not a whole .npy"},
      {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
      {model(output("y")), "save the data with numpy.savez"},
      {npy("'|O'", "()", "\x80\x04"), "pickled Python objects"},
      {npy("'<U3'", "(0,)", ""), "unsupported: "},
      {npy("[('a', '<f4')]", "(0,)", ""), "named fields"},
      {npy("'<f4'", "(1000000000000,)", "abcd"), "truncated"},
      {npy("'<f4'", "(4294967296, 4294967296)", ""), "too many elements"},
      {npy("'<f4'", "(-1,)", ""), "negative"},
      {npy("'<f4'", "(0,)", "", "False", 4), "version 4"},
      {npz({{"archive/data.pkl", "x"}}, ZIP_CM_STORE), "no NumPy array"},
      {npz({{"x.npy", npy("'|O'", "()", "")}}, ZIP_CM_STORE), "'x': the array holds pickled"},
      {claiming("\0\0\0\x7f"s), "claims more data than it can hold"},
      {claiming("\0\x10\0\0"s), "damaged"},
      {claiming("\x10\0\0\0"s), "damaged"},
  };
  for (const auto& [bytes, expected] : cases) EXPECT_THAT(read(bytes), HasSubstr(expected));
}

TEST_F(TensorFile, EveryTruncationIsAnError) {
  for (const std::string& whole : {npy("'<i2'", "(2,)", "abcd"), two_arrays(ZIP_CM_DEFLATE)}) {
    for (size_t size = 0; size < whole.size(); ++size) {
      EXPECT_THAT(read(whole.substr(0, size)), HasSubstr("error: " + folder.path("data")));
    }
  }
}

TEST_F(TensorFile, DamageToAnArchiveNeverChangesItsNumbers) {
  Random random(1);
  for (const int method : {ZIP_CM_STORE, ZIP_CM_DEFLATE}) {
    const std::string whole = npz({{"a.npy", npy("'|u1'", "(4,)", "ABCD")}}, method);
    for (size_t at = 0; at < whole.size(); ++at) {
      std::string bytes = whole;
      bytes[at] ^= static_cast<char>(random.between(1, 255));
      const std::string result = read(bytes);
      EXPECT_TRUE(result.starts_with("error: ") || result.ends_with("=uint8[4][65,66,67,68]"))
          << "byte " << at << ": " << result;
    }
  }
}

TEST_F(TensorFile, WritesWhatNumPyWrites) {
  write_npy(folder.path("a"), Tensor::of<int16_t>({2}, {1, 2}));
  std::string header = "{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }";
  header.resize(117, ' ');
  EXPECT_EQ(folder.read("a"), "\x93NUMPY\x01\0v\0"s + header + "\n\1\0\2\0"s);
}

TEST_F(TensorFile, ReadsBackEveryTypeAndRank) {
  Random random(1);
  for (int number = 0; number < 32; ++number) {
    const std::optional<DType> dtype = dtype_from_number(number);
    if (!dtype) continue;
    for (const Shape& shape : {Shape{}, Shape{0}, Shape{5}, Shape{2, 1, 3}}) {
      const Tensor tensor = random.integers(*dtype, shape, 0, 100);
      write_npy(folder.path("a"), tensor);
      const DType stored = dtype == DType::kBFloat16 ? DType::kFloat32 : *dtype;
      EXPECT_TRUE(identical(read_tensors(folder.path("a"))[0].tensor, converted(tensor, stored)));
    }
  }
}

}  // namespace
}  // namespace burnish::testing
