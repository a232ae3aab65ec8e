#include "optimize/exported/requests.h"

#include <limits>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "formats/npy.h"
#include "ir/elements.h"

namespace burnish {
namespace {

using Json = nlohmann::json;

// One request and its reply.
class Exchange {
 public:
  explicit Exchange(const Exporter& exporter) : exporter_(exporter) {}

  // Gives the indices by which the request refers to them.
  std::vector<size_t> attach(const Tensors& tensors) {
    std::vector<size_t> indices;
    for (const Tensor& given : tensors) {
      // NumPy has no such type.
      const bool widens = given.dtype() == DType::kBFloat16;
      const Tensor tensor = widens ? converted(given, DType::kFloat32) : given;
      indices.push_back(message_.size() - 1);
      std::string& bytes = message_.emplace_back(npy_header(tensor));
      bytes.append(static_cast<const char*>(tensor.data()), tensor.byte_size());
    }
    return indices;
  }

  Json ask(const Json& request) {
    message_[0] = request.dump(-1, ' ', false, Json::error_handler_t::replace);
    message_ = exporter_(message_);
    Json reply = Json::parse(message_.at(0));
    if (!reply.contains("error")) return reply;
    if (reply["unsupported"]) throw UnsupportedError(reply["error"].get<std::string>());
    throw Error(reply["error"].get<std::string>());
  }

  Tensor received(size_t index) const { return parse_npy(message_.at(index + 1)); }

 private:
  const Exporter& exporter_;
  Message message_ = Message(1);
};

// A path need not be UTF-8.
std::vector<uint8_t> bytes_of(const std::string& path) { return {path.begin(), path.end()}; }
std::string path_in(const Json& bytes) {
  const auto path = bytes.get<std::vector<uint8_t>>();
  return {path.begin(), path.end()};
}

ExportedPart decode_part(const Json& json, const Exchange& exchange) {
  ExportedPart part = {.name = json["name"], .path = path_in(json["path"]), .notes = json["notes"]};
  for (const Json& each : json["samples"]) {
    if (each["tuned"]) part.tuned.push_back(part.samples.size());
    Sample& sample = part.samples.emplace_back(Sample{.names = each["names"]});
    for (const size_t index : each["tensors"]) sample.tensors.push_back(exchange.received(index));
  }
  return part;
}

}  // namespace

ExportedModel request_export(const Exporter& exporter, const std::string& path,
                             const Options& options) {
  Exchange exchange(exporter);
  Json request = {{"do", "export"},
                  {"path", bytes_of(path)},
                  {"weights", bytes_of(options.weights)},
                  {"trust_code", options.trust_code},
                  {"samples", Json::array()},
                  {"stated", Json::array()}};
  for (const Sample& sample : options.test_data) {
    request["samples"].push_back(
        {{"names", sample.names}, {"tensors", exchange.attach(sample.tensors)}});
  }
  for (const InputShapes& input : options.shapes) {
    request["stated"].push_back({{"name", input.name},
                                 {"dtype", input.dtype ? Json(to_string(*input.dtype)) : Json()},
                                 {"shapes", input.shapes},
                                 {"is_range", input.is_range}});
  }

  const Json reply = exchange.ask(request);
  ExportedModel model = {.kind = reply["kind"],
                         .title = reply["title"],
                         .framework = reply["framework"],
                         .is_generated = reply["generated"],
                         .is_folder = reply["folder"],
                         .warnings = reply["warnings"],
                         .stays = reply["stays"]};
  for (const Json& file : reply["files"]) model.files.push_back(path_in(file));
  for (const Json& part : reply["parts"]) model.parts.push_back(decode_part(part, exchange));
  return model;
}

Verdict request_verdict(const Exporter& exporter, size_t part, std::span<const RunResult> results,
                        bool chooses) {
  Exchange exchange(exporter);
  Json request = {{"do", "judge"}, {"part", part}, {"chooses", chooses}};
  for (const RunResult& result : results) {
    const auto* outputs = std::get_if<Tensors>(&result);
    request["results"].push_back(outputs ? Json(exchange.attach(*outputs))
                                         : Json(std::get<std::string>(result)));
  }
  const Json reply = exchange.ask(request);
  Verdict verdict = {.blame = reply["blame"]};
  for (const Json& output : reply["outputs"]) {
    const Json& error = output["error"];
    verdict.errors.push_back(
        {output["name"],
         error.is_null() ? std::numeric_limits<double>::infinity() : error.get<double>(),
         output["where"]});
  }
  return verdict;
}

double request_time(const Exporter& exporter, size_t part, const std::vector<size_t>& samples,
                    int threads) {
  return Exchange(exporter).ask(
      {{"do", "time"}, {"part", part}, {"samples", samples}, {"threads", threads}})["seconds"];
}

std::optional<Observation> request_observation(const Exporter& exporter, size_t part, size_t sample,
                                               int threads) {
  const Json reply = Exchange(exporter).ask(
      {{"do", "observe"}, {"part", part}, {"sample", sample}, {"threads", threads}});
  if (reply.empty()) return std::nullopt;
  Observation run = {.seconds = reply["seconds"], .sources = reply["sources"]};
  for (const Json& value : reply["values"]) {
    run.values.push_back({value["dtype"], value["shape"], value["is_kept"]});
  }
  for (const Json& each : reply["operations"]) {
    run.operations.push_back({{each["name"], each["name"], each["module"], each["stack"]},
                              each["role"],
                              each["order"],
                              each["inputs"],
                              each["outputs"],
                              each["seconds"]});
  }
  return run;
}

void request_rest(const Exporter& exporter, const std::string& folder) {
  Exchange(exporter).ask({{"do", "write_rest"}, {"folder", bytes_of(folder)}});
}

}  // namespace burnish
