#include "formats/tensorflow/text.h"

#include <algorithm>
#include <cctype>
#include <protozero/pbf_writer.hpp>

#include "base/error.h"
#include "formats/text_proto.h"

namespace burnish::tensorflow {
namespace {

// In the order of their numbers. A reference to a variable has the same name with "_REF".
constexpr std::string_view kDataTypes[] = {
    "DT_INVALID",    "DT_FLOAT",  "DT_DOUBLE",    "DT_INT32",   "DT_UINT8",   "DT_INT16",
    "DT_INT8",       "DT_STRING", "DT_COMPLEX64", "DT_INT64",   "DT_BOOL",    "DT_QINT8",
    "DT_QUINT8",     "DT_QINT32", "DT_BFLOAT16",  "DT_QINT16",  "DT_QUINT16", "DT_UINT16",
    "DT_COMPLEX128", "DT_HALF",   "DT_RESOURCE",  "DT_VARIANT", "DT_UINT32",  "DT_UINT64"};

struct Entry {
  std::string_view message;
  std::string_view field;
  uint32_t number = 0;
  // Another message, or one of the plain types in encode().
  std::string_view type;
};

constexpr Entry kSchema[] = {
    {"SavedModel", "meta_graphs", 2, "MetaGraph"},
    {"MetaGraph", "meta_info_def", 1, "MetaInfo"},
    {"MetaGraph", "graph_def", 2, "Graph"},
    {"MetaGraph", "saver_def", 3, "Saver"},
    {"MetaGraph", "signature_def", 5, "NamedSignature"},
    {"MetaInfo", "tags", 4, "string"},
    {"MetaInfo", "tensorflow_version", 5, "string"},
    {"Saver", "restore_op_name", 3, "string"},
    {"NamedSignature", "key", 1, "string"},
    {"NamedSignature", "value", 2, "Signature"},
    {"Signature", "inputs", 1, "NamedPort"},
    {"Signature", "outputs", 2, "NamedPort"},
    {"NamedPort", "key", 1, "string"},
    {"NamedPort", "value", 2, "Port"},
    {"Port", "name", 1, "string"},
    {"Port", "dtype", 2, "type"},
    {"Port", "tensor_shape", 3, "Shape"},
    {"Graph", "node", 1, "Node"},
    {"Graph", "library", 2, "Library"},
    {"Graph", "versions", 4, "Versions"},
    {"Versions", "producer", 1, "int"},
    {"Library", "function", 1, "Function"},
    {"Function", "signature", 1, "Head"},
    {"Function", "node_def", 3, "Node"},
    {"Function", "ret", 4, "NamedString"},
    {"Function", "control_ret", 6, "NamedString"},
    {"Head", "name", 1, "string"},
    {"Head", "input_arg", 2, "Name"},
    {"Head", "output_arg", 3, "Name"},
    {"Name", "name", 1, "string"},
    {"NamedString", "key", 1, "string"},
    {"NamedString", "value", 2, "string"},
    {"Node", "name", 1, "string"},
    {"Node", "op", 2, "string"},
    {"Node", "input", 3, "string"},
    {"Node", "attr", 5, "NamedValue"},
    {"NamedValue", "key", 1, "string"},
    {"NamedValue", "value", 2, "Value"},
    {"Value", "list", 1, "List"},
    {"Value", "s", 2, "string"},
    {"Value", "i", 3, "int"},
    {"Value", "f", 4, "float"},
    {"Value", "b", 5, "bool"},
    {"Value", "type", 6, "type"},
    {"Value", "shape", 7, "Shape"},
    {"Value", "tensor", 8, "Tensor"},
    {"Value", "func", 10, "Name"},
    {"List", "i", 3, "int"},
    {"List", "type", 6, "type"},
    {"List", "shape", 7, "Shape"},
    {"List", "func", 9, "Name"},
    {"Shape", "dim", 2, "Size"},
    {"Shape", "unknown_rank", 3, "bool"},
    {"Size", "size", 1, "int"},
    {"Tensor", "dtype", 1, "type"},
    {"Tensor", "tensor_shape", 2, "Shape"},
    {"Tensor", "tensor_content", 4, "string"},
    {"Tensor", "float_val", 5, "float"},
    {"Tensor", "double_val", 6, "double"},
    {"Tensor", "int_val", 7, "int"},
    {"Tensor", "string_val", 8, "string"},
    {"Tensor", "int64_val", 10, "int"},
    {"Tensor", "bool_val", 11, "bool"},
    {"Tensor", "half_val", 13, "int"},
    {"Tensor", "uint32_val", 16, "int"},
    {"Tensor", "uint64_val", 17, "int"},
};

int64_t data_type_in(TextField word) {
  if (word.text.ends_with("_REF")) word.text.resize(word.text.rfind('_'));
  return static_cast<int64_t>(word.as_enum(kDataTypes));
}

std::string encode(const TextField& message, std::string_view kind) {
  std::string bytes;
  protozero::pbf_writer writer(bytes);
  for (const TextField& field : message.fields) {
    const Entry* entry = std::ranges::find_if(
        kSchema, [&](const Entry& e) { return e.message == kind && e.field == field.name; });
    if (entry == std::end(kSchema)) continue;
    if (entry->type == "string") {
      writer.add_bytes(entry->number, field.as<std::string>());
    } else if (entry->type == "int") {
      writer.add_int64(entry->number, field.as<int64_t>());
    } else if (entry->type == "bool") {
      writer.add_bool(entry->number, field.as<bool>());
    } else if (entry->type == "float") {
      writer.add_float(entry->number, static_cast<float>(field.as<double>()));
    } else if (entry->type == "double") {
      writer.add_double(entry->number, field.as<double>());
    } else if (entry->type == "type") {
      writer.add_int64(entry->number, data_type_in(field));
    } else if (field.kind == TextField::kMessage) {
      writer.add_message(entry->number, encode(field, entry->type));
    } else {
      fail("{}: '{}' needs braces around its value", field.place(), field.name);
    }
  }
  return bytes;
}

}  // namespace

bool is_text_form(std::string_view bytes) {
  // Within this many bytes a binary node has the key of its operator, which is a control character.
  constexpr size_t kHeadBytes = 4096;
  const auto is_binary = [](unsigned char c) { return std::iscntrl(c) && !std::isspace(c); };
  const bool is_utf16 = bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
  return is_utf16 || std::ranges::none_of(bytes.substr(0, kHeadBytes), is_binary);
}

std::string to_binary_form(std::string_view text) {
  const TextField file = parse_text_proto(text);
  if (!file.has("meta_graphs")) return encode(file, "Graph");
  constexpr std::string_view kVersion = "\x08\x01";
  return std::string(kVersion) + encode(file, "SavedModel");
}

}  // namespace burnish::tensorflow
