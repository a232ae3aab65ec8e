#include "gpu/ort/session.h"

#include <utility>

#include "base/error.h"
#include "gpu/provider_form.h"
#include "gpu/provider_options.h"

namespace burnish::gpu {
namespace {

template <class T, class Create, class Update>
Owned<T> make_options(const Api& api, void (*release)(T*), Create create, Update update,
                      const ProviderOptions& options) {
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const auto& [key, value] : options) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
  Owned<T> made = api.make(release, create);
  // This loads the provider's library, which does the parsing.
  api.check(update(made.get(), keys.data(), values.data(), keys.size()));
  return made;
}

auto make_cuda_options(const Api& api, const Settings& settings) {
  return make_options(api, api->ReleaseCUDAProviderOptions, api->CreateCUDAProviderOptions,
                      api->UpdateCUDAProviderOptions, cuda_options(settings));
}

auto make_tensorrt_options(const Api& api, const Settings& settings, const std::string& cache) {
  return make_options(api, api->ReleaseTensorRTProviderOptions, api->CreateTensorRTProviderOptions,
                      api->UpdateTensorRTProviderOptions, tensorrt_options(settings, cache));
}

// The first has the first pick of the nodes.
void add_providers(const Api& api, const EngineSpec& spec, OrtSessionOptions* options) {
  if (spec.settings.tensorrt) {
    const auto tensorrt = make_tensorrt_options(api, spec.settings, spec.cache);
    api.check(api->SessionOptionsAppendExecutionProvider_TensorRT_V2(options, tensorrt.get()));
  }
  const auto cuda = make_cuda_options(api, spec.settings);
  api.check(api->SessionOptionsAppendExecutionProvider_CUDA_V2(options, cuda.get()));
}

Owned<OrtSession> open_session(const Api& api, const EngineSpec& spec) {
  const auto owned = api.make(api->ReleaseSessionOptions, api->CreateSessionOptions);
  OrtSessionOptions* options = owned.get();
  api.check(api->SetSessionLogSeverityLevel(options, ORT_LOGGING_LEVEL_FATAL));
  api.check(api->SetIntraOpNumThreads(options, spec.threads));
  // Its threads have next to nothing to do, and would take cores from a rival in a race.
  api.check(api->AddSessionConfigEntry(options, "session.intra_op.allow_spinning", "0"));
  api.check(api->AddSessionConfigEntry(options, "session.record_ep_graph_assignment_info", "1"));
  // Or int8 nodes that are left to an x86 CPU become uint8, which breaks any with an output_dtype.
  api.check(api->AddSessionConfigEntry(options, "session.qdqisint8allowed", "1"));
  // TensorRT reads the precision from where the Quantize nodes stand, so they must not move.
  if (spec.settings.int8)
    api.check(api->SetSessionGraphOptimizationLevel(options, ORT_DISABLE_ALL));
  if (!spec.trace_prefix.empty()) {
    api.check(api->EnableProfiling(options, spec.trace_prefix.c_str()));
  }
  if (!spec.card.is_stand_in) add_providers(api, spec, options);
  if (spec.path.empty()) {
    return api.make(api->ReleaseSession, api->CreateSessionFromArray, api.environment(),
                    spec.bytes.data(), spec.bytes.size(), options);
  }
  return api.make(api->ReleaseSession, api->CreateSession, api.environment(), spec.path.c_str(),
                  options);
}

Provider provider_named(std::string_view name) {
  if (name == "CPUExecutionProvider") return Provider::kCpu;
  return name == "TensorrtExecutionProvider" ? Provider::kTensorRt : Provider::kCuda;
}

}  // namespace

void check_provider(const Card& card, Provider provider) {
  const Api& api = Api::get(card);
  if (card.is_stand_in) return;
  if (provider == Provider::kCuda) make_cuda_options(api, {});
  if (provider == Provider::kTensorRt) make_tensorrt_options(api, {}, "");
}

PlainEngine::PlainEngine(const EngineSpec& spec)
    : api_(Api::get(spec.card)),
      session_(open_session(api_, spec)),
      host_(api_.make(api_->ReleaseMemoryInfo, api_->CreateCpuMemoryInfo, OrtDeviceAllocator,
                      OrtMemTypeDefault)) {
  for (size_t i = 0; i < spec.inputs; ++i) names_.push_back(input_name(i));
  for (size_t i = 0; i < spec.outputs; ++i) names_.push_back(output_name(i));
  for (const std::string& name : names_) name_pointers_.push_back(name.c_str());
}

std::vector<Tensor> PlainEngine::run(std::span<const Tensor> inputs) {
  std::vector<Owned<OrtValue>> values;
  values.reserve(names_.size());
  std::vector<OrtValue*> pointers(names_.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& input = inputs[i];
    values.push_back(api_.make(api_->ReleaseValue, api_->CreateTensorWithDataAsOrtValue,
                               host_.get(), const_cast<void*>(input.data()), input.byte_size(),
                               input.shape().data(), input.shape().size(),
                               static_cast<ONNXTensorElementDataType>(input.dtype())));
    pointers[i] = values.back().get();
  }
  const size_t count = inputs.size();
  api_.check(api_->Run(session_.get(), nullptr, name_pointers_.data(), pointers.data(), count,
                       &name_pointers_[count], names_.size() - count, &pointers[count]));
  for (size_t i = count; i < pointers.size(); ++i) {
    values.emplace_back(pointers[i], api_->ReleaseValue);
  }
  std::vector<Tensor> outputs;
  for (size_t i = count; i < values.size(); ++i) outputs.push_back(adopt(std::move(values[i])));
  return outputs;
}

Tensor PlainEngine::adopt(Owned<OrtValue> value) const {
  const auto type =
      api_.make(api_->ReleaseTensorTypeAndShapeInfo, api_->GetTensorTypeAndShape, value.get());
  Shape shape(api_.ask<size_t>(api_->GetDimensionsCount, type.get()));
  api_.check(api_->GetDimensions(type.get(), shape.data(), shape.size()));
  const std::optional<DType> dtype = dtype_from_number(
      api_.ask<ONNXTensorElementDataType>(api_->GetTensorElementType, type.get()));
  BURNISH_CHECK(dtype);
  // An empty one has no address.
  if (element_count(shape) == 0) return {*dtype, std::move(shape)};
  const void* data = api_.ask<void*>(api_->GetTensorMutableData, value.get());
  return {*dtype, std::move(shape), data, std::move(value)};
}

std::vector<PlacedNode> PlainEngine::placement() const {
  std::vector<PlacedNode> placed;
  const OrtEpAssignedSubgraph* const* parts = nullptr;
  const auto part_count =
      api_.ask<size_t>(api_->Session_GetEpGraphAssignmentInfo, session(), &parts);
  for (const OrtEpAssignedSubgraph* part : std::span(parts, part_count)) {
    const Provider provider =
        provider_named(api_.ask<const char*>(api_->EpAssignedSubgraph_GetEpName, part));
    const OrtEpAssignedNode* const* nodes = nullptr;
    const auto node_count = api_.ask<size_t>(api_->EpAssignedSubgraph_GetNodes, part, &nodes);
    for (const OrtEpAssignedNode* node : std::span(nodes, node_count)) {
      placed.push_back({api_.ask<const char*>(api_->EpAssignedNode_GetName, node),
                        api_.ask<const char*>(api_->EpAssignedNode_GetOperatorType, node),
                        provider});
    }
  }
  return placed;
}

std::string PlainEngine::end_trace() {
  auto* allocator = api_.ask<OrtAllocator*>(api_->GetAllocatorWithDefaultOptions);
  char* text = api_.ask<char*>(api_->SessionEndProfiling, session(), allocator);
  std::string path = text;
  allocator->Free(allocator, text);
  return path;
}

}  // namespace burnish::gpu
