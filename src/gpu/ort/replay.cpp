// A CUDA graph replays the launches of one run, addresses included. So its inputs and outputs have
// a fixed place on the card, and since ONNX Runtime keeps the capture by thread, it has its own.
#include <utility>

#include "gpu/ort/session.h"
#include "gpu/provider_form.h"
#include "gpu/serial_thread.h"

namespace burnish::gpu {
namespace {

class ReplayEngine : public Engine {
 public:
  explicit ReplayEngine(const EngineSpec& spec)
      : api_(Api::get(spec.card)),
        card_(spec.card),
        output_types_(spec.output_types),
        plain_(spec),
        memory_(api_.make(api_->ReleaseMemoryInfo, api_->CreateMemoryInfo,
                          card_.is_stand_in ? "Cpu" : "Cuda", OrtArenaAllocator, 0,
                          OrtMemTypeDefault)),
        allocator_(api_.make(api_->ReleaseAllocator, api_->CreateAllocator, plain_.session(),
                             memory_.get())),
        binding_(api_.make(api_->ReleaseIoBinding, api_->CreateIoBinding, plain_.session())) {}

  std::vector<Tensor> run(std::span<const Tensor> inputs) override {
    std::vector<Tensor> outputs;
    thread_.call([&] { outputs = replay(inputs); });
    return outputs;
  }

  std::vector<PlacedNode> placement() const override { return plain_.placement(); }
  std::string end_trace() override { return plain_.end_trace(); }

 private:
  Owned<OrtValue> allocate(DType dtype, const Shape& shape) const {
    return api_.make(api_->ReleaseValue, api_->CreateTensorAsOrtValue, allocator_.get(),
                     shape.data(), shape.size(), static_cast<ONNXTensorElementDataType>(dtype));
  }

  // Not before the first run, so that the sizes in a file cannot take the card's memory.
  void bind(std::span<const Tensor> inputs) {
    std::vector<Owned<OrtValue>> values;
    for (size_t i = 0; i < inputs.size(); ++i) {
      values.push_back(allocate(inputs[i].dtype(), inputs[i].shape()));
      api_.check(api_->BindInput(binding_.get(), input_name(i).c_str(), values.back().get()));
    }
    for (size_t i = 0; i < output_types_.size(); ++i) {
      values.push_back(allocate(output_types_[i].dtype, output_types_[i].static_shape().value()));
      api_.check(api_->BindOutput(binding_.get(), output_name(i).c_str(), values.back().get()));
    }
    values_ = std::move(values);
  }

  std::vector<Tensor> replay(std::span<const Tensor> inputs) {
    if (values_.empty()) bind(inputs);
    auto next = values_.begin();
    const auto address = [&] { return api_.ask<void*>(api_->GetTensorMutableData, next++->get()); };
    for (const Tensor& input : inputs) {
      copy_to_card(card_, address(), input.data(), input.byte_size());
    }
    api_.check(api_->RunWithBinding(plain_.session(), nullptr, binding_.get()));
    api_.check(api_->SynchronizeBoundOutputs(binding_.get()));
    std::vector<Tensor> outputs;
    for (const Type& type : output_types_) {
      Tensor& output = outputs.emplace_back(type.dtype, type.static_shape().value());
      copy_from_card(card_, output.data(), address(), output.byte_size());
    }
    return outputs;
  }

  const Api& api_;
  Card card_;
  std::vector<Type> output_types_;
  PlainEngine plain_;
  Owned<OrtMemoryInfo> memory_;
  Owned<OrtAllocator> allocator_;
  // The inputs and then the outputs.
  std::vector<Owned<OrtValue>> values_;
  Owned<OrtIoBinding> binding_;
  SerialThread thread_;
};

}  // namespace

std::unique_ptr<Engine> open_engine(const EngineSpec& spec) {
  if (spec.settings.cuda_graph) return std::make_unique<ReplayEngine>(spec);
  return std::make_unique<PlainEngine>(spec);
}

}  // namespace burnish::gpu
