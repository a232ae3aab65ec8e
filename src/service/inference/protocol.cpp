#include "service/inference/protocol.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "ir/type.h"
#include "optimize/words.h"
#include "service/inference/elements.h"
#include "service/support/json.h"
#include "service/support/text.h"

namespace burnish::service {
namespace {

constexpr const char* kJsonLengthHeader = "Inference-Header-Content-Length";

size_t port_named(const std::vector<TensorInfo>& ports, const Json& item) {
  const std::string name = field(item, "name", as_text);
  const auto found = std::ranges::find(ports, name, &TensorInfo::name);
  if (found == ports.end()) fail("the model has no '{}'; it has {}", name, join(ports, ", "));
  return found - ports.begin();
}

const Json& parameters_of(const Json& item) {
  static const Json none;
  const Json* parameters = member(item, "parameters");
  if (!parameters) return none;
  for (const char* extension : {"classification", "shared_memory_region"}) {
    if (member(*parameters, extension)) unsupported("the parameter {} is not supported", extension);
  }
  return *parameters;
}

Shape as_shape(const Json& value) {
  constexpr int64_t kMaxSize = int64_t{1} << 40;
  Shape shape;
  for (const Json& size : as_list(value, kMaxRank)) shape.push_back(as_integer(size, 0, kMaxSize));
  return shape;
}

Json read_inference_json(http::Request& request) {
  const std::string_view stated = request.head.header(lowercase(kJsonLengthHeader));
  request.limit(stated.empty() ? kMaxInferenceJsonBytes : kMaxInferenceBytes);
  if (stated.empty()) return parse_json(request.read_text());

  const std::optional<int64_t> length = whole_number(stated);
  if (!length || *length > kMaxInferenceJsonBytes) {
    fail("{} must be a number of up to {}", kJsonLengthHeader, kMaxInferenceJsonBytes);
  }
  const std::string text = request.read_text(*length);
  if (text.size() < *length) fail("the body is shorter than its {}", kJsonLengthHeader);
  try {
    return parse_json(text);
  } catch (const Error&) {
    // tritonclient leaves this header in the caller's dict, where it goes stale.
    rethrow_with_context(cat("the first {} bytes, as {} states", *length, kJsonLengthHeader));
  }
}

Tensor read_binary(http::Request& request, int64_t bytes, DType dtype, const Shape& shape) {
  const auto wanted = static_cast<int64_t>(element_count(shape) * size_of(dtype));
  if (bytes != wanted) fail("binary_data_size is {}, but {} takes {}", bytes, shape, wanted);
  Tensor tensor(dtype, shape);
  const std::span<char> elements(static_cast<char*>(tensor.data()), bytes);
  if (request.read_into(elements) < elements.size()) fail("the body ends before its bytes do");
  if (dtype == DType::kBool) {
    for (char& byte : elements) byte = byte != 0;
  }
  return tensor;
}

Tensor read_input(http::Request& request, const Json& item, const TensorInfo& port) try {
  const std::string datatype = field(item, "datatype", as_text);
  if (datatype != datatype_of(port.dtype)) {
    fail("is given as {}, but the model takes {}", datatype, datatype_of(port.dtype));
  }
  const Shape shape = field(item, "shape", as_shape);
  const auto as_size = [](const Json& value) { return as_integer(value, 0, kMaxInferenceBytes); };
  if (const auto bytes = optional_field(parameters_of(item), "binary_data_size", as_size)) {
    return read_binary(request, *bytes, port.dtype, shape);
  }
  return field(item, "data",
               [&](const Json& data) { return read_elements(data, port.dtype, shape); });
} catch (const Error&) {
  blame(port.name);
}

std::vector<Tensor> read_inputs(http::Request& request, const Json& items, const Model& model) {
  const std::vector<TensorInfo>& ports = model.inputs();
  std::vector<Tensor> inputs(ports.size());
  std::vector<bool> is_given(ports.size());
  for (const Json& item : as_list(items, SIZE_MAX)) {
    const size_t index = port_named(ports, item);
    if (is_given[index]) fail("'{}' is given twice", ports[index].name);
    is_given[index] = true;
    inputs[index] = read_input(request, item, ports[index]);
  }
  for (size_t i = 0; i < ports.size(); ++i) {
    if (!is_given[i]) fail("the model also takes {}", ports[i]);
  }
  return inputs;
}

std::vector<Inference::Output> read_outputs(const Json& body, const Model& model) {
  const bool all_binary =
      optional_field(parameters_of(body), "binary_data_output", as_switch).value_or(false);
  std::vector<Inference::Output> outputs;
  if (const Json* items = member(body, "outputs")) {
    blaming("outputs", [&] {
      for (const Json& item : as_list(*items, model.outputs().size())) {
        const auto is_binary = optional_field(parameters_of(item), "binary_data", as_switch);
        outputs.push_back({port_named(model.outputs(), item), is_binary.value_or(all_binary)});
      }
    });
  }
  if (!outputs.empty()) return outputs;
  for (size_t i = 0; i < model.outputs().size(); ++i) outputs.push_back({i, all_binary});
  return outputs;
}

// The protocol has no word for an unknown rank, so it reads as one open size.
Shape stated_sizes(const TensorInfo& port) {
  Shape sizes;
  for (const Dimension& axis : port.shape.value_or(std::vector<Dimension>(1))) {
    sizes.push_back(axis.size);
  }
  return sizes;
}

Json describe_ports(const std::vector<TensorInfo>& ports, const char* type_key,
                    std::string_view type_prefix, const char* shape_key) {
  Json described = Json::array();
  for (const TensorInfo& port : ports) {
    described.push_back({{"name", port.name},
                         {type_key, cat("{}{}", type_prefix, datatype_of(port.dtype))},
                         {shape_key, stated_sizes(port)}});
  }
  return described;
}

}  // namespace

Inference read_inference(http::Request& request, const Model& model) {
  const Json body = read_inference_json(request);
  const auto as_inputs = [&](const Json& items) { return read_inputs(request, items, model); };
  Inference inference = {optional_field(body, "id", as_text), field(body, "inputs", as_inputs),
                         read_outputs(body, model)};
  if (!request.read_piece().empty()) fail("the body has more bytes than its inputs state");
  return inference;
}

// Written as text, since a tree of the elements would cost more than a small model's run.
http::Response answer_inference(const Inference& inference, const std::string& name,
                                const Version& version, std::span<const Tensor> outputs) {
  std::string text = cat(R"({{"model_name":"{}","model_version":"{}",)", name, version.number);
  if (inference.id) text += cat(R"("id":{},)", dump(*inference.id));
  text += R"("outputs":[)";
  std::vector<const Tensor*> binary;
  for (const auto& [index, is_binary] : inference.outputs) {
    const Tensor& tensor = outputs[index];
    if (text.back() != '[') text += ',';
    text +=
        cat(R"({{"name":{},"datatype":"{}","shape":{},)", dump(version.model.outputs()[index].name),
            datatype_of(tensor.dtype()), tensor.shape());
    if (is_binary) {
      text += cat(R"("parameters":{{"binary_data_size":{}}})", tensor.byte_size());
      binary.push_back(&tensor);
    } else {
      write_elements(tensor, text += R"("data":)");
    }
    text += '}';
  }
  text += "]}";
  if (binary.empty()) return {kOk, {{"Content-Type", "application/json"}}, std::move(text)};

  const http::Headers headers = {{"Content-Type", "application/octet-stream"},
                                 {kJsonLengthHeader, cat("{}", text.size())}};
  for (const Tensor* tensor : binary) {
    text.append(static_cast<const char*>(tensor->data()), tensor->byte_size());
  }
  return {kOk, headers, std::move(text)};
}

Json model_metadata(const std::string& name, const Version& version) {
  return {{"name", name},
          {"versions", Json::array({cat("{}", version.number)})},
          {"platform", "burnish"},
          {"inputs", describe_ports(version.model.inputs(), "datatype", "", "shape")},
          {"outputs", describe_ports(version.model.outputs(), "datatype", "", "shape")}};
}

Json model_config(const std::string& name, const Version& version) {
  return {{"name", name},
          {"platform", "burnish"},
          {"backend", "burnish"},
          {"max_batch_size", 0},
          {"input", describe_ports(version.model.inputs(), "data_type", "TYPE_", "dims")},
          {"output", describe_ports(version.model.outputs(), "data_type", "TYPE_", "dims")}};
}

}  // namespace burnish::service
