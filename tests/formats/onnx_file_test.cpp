// How the importer reads bytes: tensor encodings, external data, and files that are no model.
#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/format.h"
#include "formats/onnx.h"
#include "formats/onnx_writer.h"
#include "ir/elements.h"
#include "ops/evaluate.h"
#include "protos.h"
#include "support/errors.h"
#include "support/folder.h"
#include "support/tensors.h"

namespace burnish::testing {
namespace {

using namespace std::string_literals;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

std::string floats(const std::vector<float>& values) {
  return bytes_of(Tensor::of({std::ssize(values)}, values));
}

// The model's first output, which is a constant.
std::string result_of(const ImportedModel& imported) {
  require_supported(imported.info);
  const Tensor& tensor = *imported.graph.constant(imported.graph.outputs[0].value);
  return cat("{}{} {}", tensor.dtype(), tensor.shape(), to_doubles(tensor));
}

// The value of `w`, or the error.
std::string value_in(const std::string& graph) {
  std::string value;
  const auto bytes = std::make_shared<std::string>(model(graph + output("w")));
  const std::string error = error_of([&] { value = result_of(parse_onnx(*bytes, bytes)); });
  return value.empty() ? error : value;
}

std::string weight(int64_t type, const Shape& shape, const std::string& elements) {
  return initializer(tensor_header("w", type, shape) + elements);
}

std::string constant(const char* name, const std::string& value) {
  return node("Constant", {}, {"w"}, attribute(name, value));
}

std::string sparse(const Shape& index_shape, const Ints& indices) {
  return field(1, tensor_header("w", 1, {2}) + field(9, floats({7, 8}))) +
         field(2, tensor_header("", 7, index_shape) + field(9, bytes_of(ints_tensor(indices)))) +
         field(3, 2) + field(3, 2);
}

TEST(OnnxFile, ReadsEveryEncodingOfATensor) {
  const std::pair<std::string, const char*> cases[] = {
      {weight(1, {2}, field(4, floats({1, 2}))), "float32[2] [1,2]"},
      {weight(1, {3}, float_field(4, 1) + field(4, floats({2, 3}))), "float32[3] [1,2,3]"},
      {weight(1, {}, field(9, "") + float_field(4, 5)), "float32[] [5]"},
      {weight(1, {0, 3}, ""), "float32[0,3] []"},
      {weight(11, {1}, field(10, bytes_of(scalar_tensor(DType::kFloat64, 0.1)))),
       "float64[1] [0.1]"},
      {weight(7, {2}, field(7, -3) + field(7, varint(300))), "int64[2] [-3,300]"},
      {weight(3, {2}, field(5, varint(-128) + varint(5))), "int8[2] [-128,5]"},
      {weight(12, {1}, field(11, 4000000000)), "uint32[1] [4000000000]"},
      {weight(10, {1}, field(5, 0xc000)), "float16[1] [-2]"},
      {weight(16, {1}, field(5, 0x3f80)), "bfloat16[1] [1]"},
      {weight(9, {2}, field(5, 0) + field(5, 1)), "bool[2] [0,1]"},
      {initializer(field(1, "\x01\x02") + tensor_header("w", 2, {}) + field(9, "AB")),
       "uint8[1,2] [65,66]"},
      {field(15, sparse({2}, {1, 2})), "float32[2,2] [0,7,8,0]"},
      {constant("sparse_value", field(22, sparse({2, 2}, {0, 0, 1, 0}))), "float32[2,2] [7,0,8,0]"},
      {constant("value", field(5, tensor_header("", 6, {}) + field(5, 4))), "int32[] [4]"},
      {constant("value_float", float_field(2, 1.5)), "float32[] [1.5]"},
      {constant("value_floats", field(7, floats({1, 2}))), "float32[2] [1,2]"},
      {constant("value_int", field(20, 2)), "int64[] [0]"},
      {constant("value_ints", field(8, 4) + field(8, -1)), "int64[2] [4,-1]"},
      {constant("value_ints", field(20, 7)), "int64[0] []"},
  };
  for (const auto& [graph, expected] : cases) EXPECT_EQ(value_in(graph), expected);
}

TEST(OnnxFile, ReadsRawDataAtAnyAlignment) {
  for (int shift = 0; shift < 4; ++shift) {
    const std::string remark = field(12, std::string(shift, ' '));
    EXPECT_EQ(value_in(weight(1, {2}, remark + field(9, floats({1, 2})))), "float32[2] [1,2]");
  }
}

TEST(OnnxFile, RefusesBadTensors) {
  const std::pair<std::string, const char*> cases[] = {
      {weight(1, {3}, field(9, floats({1, 2}))), "'w': float32[3] takes 12 bytes, but there are 8"},
      {weight(7, {1}, field(7, 1) + field(7, 2)), "takes 8 bytes, but there are 16"},
      {weight(1, {int64_t{1} << 40}, ""), "but there are 0"},
      {weight(1, {int64_t{1} << 62, 4}, ""), "too many elements"},
      {weight(1, {-1}, ""), "negative size"},
      {weight(1, {1}, field(4, 1)), "wire type"},
      {weight(1, {1}, field(4, "abc")), "ends inside"},
      {weight(1, Shape(17, 1), float_field(4, 1)), "16 dimensions at most"},
      {weight(8, {1}, field(6, "text")), "string elements (output 'w')"},
      {constant("value_strings", field(9, "text")), "Constant: string elements"},
      {field(15, sparse({2}, {1, 4})), "index 4 is out of range"},
      {field(15, sparse({1}, {1})), "do not match"},
      {initializer(tensor_header("\xff", 1, {})), "UTF-8"},
  };
  for (const auto& [graph, expected] : cases) EXPECT_THAT(value_in(graph), HasSubstr(expected));
}

std::string external_model(const std::string& location, const char* offset = "4") {
  const auto entry = [](const char* key, const std::string& value) {
    return field(13, field(1, key) + field(2, value));
  };
  return model(
      weight(1, {2}, entry("location", location) + entry("offset", offset) + field(14, 1)) +
      output("w"));
}

TEST(OnnxFile, ReadsExternalData) {
  const TemporaryFolder folder;
  const std::string data = folder.write("store/weights", floats({0, 1, 2, 3}));
  const std::string path = folder.write("store/m.onnx", external_model("weights"));
  const ImportedModel imported = read_onnx(path);
  EXPECT_EQ(result_of(imported), "float32[2] [1,2]");
  EXPECT_THAT(imported.info.files, ElementsAre(path, data));

  // As a download cache lays files out.
  folder.write("snapshot/README", "");
  ASSERT_EQ(symlink("../store/m.onnx", folder.path("snapshot/m.onnx").c_str()), 0);
  ASSERT_EQ(symlink("../store/weights", folder.path("snapshot/weights").c_str()), 0);
  EXPECT_EQ(result_of(read_onnx(folder.path("snapshot/m.onnx"))), "float32[2] [1,2]");
}

TEST(OnnxFile, RefusesBadExternalData) {
  const TemporaryFolder folder;
  const std::string outside = folder.write("model-other", floats({0, 1, 2, 3}));
  folder.write("model/weights", floats({0, 1, 2, 3}));
  folder.write("model/pointer", "version https://git-lfs.github.com/spec/v1\n");
  ASSERT_EQ(symlink(outside.c_str(), folder.path("model/link").c_str()), 0);
  const std::pair<std::string, const char*> cases[] = {
      {external_model("../model-other"), "outside the model's folder"},
      {external_model(outside), "outside the model's folder"},
      {external_model("link"), "outside the model's folder"},
      {external_model("absent"), "must be copied along with the model"},
      {external_model("pointer"), "git lfs pull"},
      {external_model("weights", "12"), "is truncated"},
      {external_model("weights", "18446744073709551615"), "is truncated"},
      {external_model("weights", "-4"), "not a number of bytes"},
  };
  for (const auto& [bytes, expected] : cases) {
    const std::string path = folder.write("model/m.onnx", bytes);
    EXPECT_THAT(error_of([&] { read_onnx(path); }), HasSubstr(expected));
  }
  EXPECT_THAT(error_of([] { parse_onnx(external_model("weights"), nullptr); }),
              HasSubstr("pass the model's path"));
}

TEST(OnnxFile, SaysWhatAFileIsInstead) {
  const std::string tensorflow = field(1, field(1, "input") + field(2, "Placeholder"));
  const std::tuple<std::string, bool, const char*> cases[] = {
      {"", false, "empty"},
      {std::string(5000, '\0'), false, "unfinished download"},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", false, "git lfs pull"},
      {"\n<!DOCTYPE html>\n<html>", false, "an HTML page"},
      {"Entry not found", false, "is text"},
      {"\x1f\x8b\x08", false, "gzip"},
      {"PK\x03\x04....model.onnx", false, "a zip archive"},
      {"\x93NUMPY\x01", false, "a NumPy array"},
      {"\x07\x01\x02", false, "not an ONNX model"},
      {model(output("y")).substr(0, 18), false, "truncated"},
      {"PK\x03\x04....archive/data.pkl", true, "TorchScript"},
      {"\x40\0\0\0\0\0\0\0{\"w\":"s, true, "safetensors"},
      {"\x80\x02\x8a\x0a", true, "pickle"},
      {"\x89HDF\r\n\x1a\n", true, "HDF5"},
      {"\x1c\0\0\0TFL3"s, true, "TensorFlow Lite"},
      {tensorflow + tensorflow, false, "a TensorFlow graph"},
      {field(1, 1) + field(2, field(1, "tags") + field(2, tensorflow)), false, "SavedModel"},
      {field(1, "LeNet") + field(100, field(1, "conv")), false, "Caffe"},
      {"name: \"LeNet\"\nlayer {\n", false, "Caffe"},
  };
  const TemporaryFolder folder;
  for (const auto& [bytes, is_model, expected] : cases) {
    const std::string path = folder.write("m.onnx", bytes);
    EXPECT_THAT(error_of([&] { read_onnx(path); }),
                AllOf(StartsWith((is_model ? "unsupported: " : "") + path), HasSubstr(expected)));
  }
}

TEST(OnnxFile, RefusesAFieldOf4GiB) {
  constexpr size_t kSize = size_t{1} << 32;
  const std::string head = field(1, 8) + varint(7 << 3 | 2) + varint(kSize);
  // Only the first page is ever touched.
  void* memory = mmap(nullptr, head.size() + kSize, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(memory, MAP_FAILED);
  head.copy(static_cast<char*>(memory), head.size());
  const std::string_view bytes(static_cast<char*>(memory), head.size() + kSize);
  EXPECT_THAT(error_of([&] { parse_onnx(bytes, nullptr); }), HasSubstr("external data"));
  munmap(memory, bytes.size());
}

TEST(OnnxFile, RefusesEndlessNesting) {
  std::string graph;
  for (int depth = 0; depth < 1000; ++depth) {
    graph = node("If", {}, {"w"}, attribute("then_branch", field(6, graph)));
  }
  EXPECT_THAT(value_in(graph), HasSubstr("nested more than"));
}

std::string small_model() {
  return model(graph_of(R"(input x: float32[n,2,4,4]
                           const w: float32[2,2,1,1]
                           s = Constant() {value=int64[3] = [0,4,-1]}
                           a = Conv(x, w) {pads=[0,1,0,1], strides=[1,1]}
                           b = Pad(a) {pads=[0,0,1,0,0,0,1,0], mode="reflect"}
                           c = MaxPool(b) {kernel_shape=[2,2]}
                           d = Slice(c) {starts=[1,1], ends=[5,5], axes=[2,3]}
                           e = Reshape(d, s)
                           f, g = Split(e) {axis=1, split=[2,2]}
                           h = Clip(f) {max=6.0}
                           i = Attention(g, h, h) {q_num_heads=2, kv_num_heads=2, is_causal=1}
                           y = Softmax(i)
                           output y)"),
               9);
}

TEST(OnnxFile, EveryTruncationIsAnError) {
  const std::string whole = small_model();
  ASSERT_FALSE(parse_onnx(whole, nullptr).graph.nodes.empty());
  for (size_t size = 1; size < whole.size(); ++size) {
    const std::vector<char> cut(whole.begin(), whole.begin() + static_cast<int64_t>(size));
    EXPECT_THAT(error_of([&] { parse_onnx({cut.data(), size}, nullptr); }), HasSubstr("truncated"));
  }
}

TEST(OnnxFile, WritesWeightsBesideTheModelOnlyIfTheyDoNotFit) {
  Random random(1);
  Graph graph;
  for (const char* name : {"a", "b", "small"}) {
    const Tensor weight = random.integers(DType::kFloat32, {name[1] ? 2 : 300});
    graph.outputs.push_back({name, graph.add_constant("weight", weight)});
  }
  for (const bool fits : {true, false}) {
    const TemporaryFolder folder;
    write_onnx(graph, folder.path("m.onnx"), fits ? kMaxInlineBytes : 2000);
    EXPECT_EQ(folder.names().size(), fits ? 1 : 2);
    EXPECT_EQ(folder.read("m.onnx").size() > 2400, fits);
    const std::vector<Tensor> read = evaluate_graph(read_onnx(folder.path("m.onnx")).graph, {});
    for (size_t i = 0; i < graph.outputs.size(); ++i) {
      EXPECT_TRUE(identical(read.at(i), *graph.constant(graph.outputs[i].value))) << i;
    }
  }
}

TEST(OnnxFile, DamageGivesAnErrorOrASoundGraph) {
  const std::string whole = small_model();
  Random random(1);
  int imported = 0;
  constexpr int kRounds = 10000;
  for (int round = 0; round < kRounds; ++round) {
    std::vector<char> bytes(whole.begin(), whole.end());
    for (int64_t flips = random.between(1, 3); flips > 0; --flips) {
      const int64_t mask = random.chance(0.7) ? 1 << random.between(0, 7) : random.between(1, 255);
      bytes[random.between(0, std::ssize(bytes) - 1)] ^= static_cast<char>(mask);
    }
    Graph graph;
    error_of([&] { graph = parse_onnx({bytes.data(), bytes.size()}, nullptr).graph; });
    ASSERT_NO_THROW(check_structure(graph)) << "round " << round;
    imported += graph.outputs.empty() ? 0 : 1;
  }
  // Otherwise the damage does not reach past the parser, or does nothing.
  EXPECT_TRUE(imported > kRounds / 100 && imported < kRounds / 2) << imported;
}

}  // namespace
}  // namespace burnish::testing
