// ONNX Runtime's C interface, with exceptions and owners.
#pragma once

#include <onnxruntime_c_api.h>

#include <memory>

#include "gpu/device.h"

namespace burnish::gpu {

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

class Api {
 public:
  // Loaded once, and never unloaded: CUDA may have shut down by the time that statics are.
  static const Api& get(const Card& card);

  const OrtApi* operator->() const { return functions_; }
  const OrtEnv* environment() const { return environment_; }
  const char* version() const { return version_; }

  // Throws the status's message.
  void check(OrtStatus* status) const;

  // For a function whose last argument receives a new object.
  template <class T, class Create, class... Args>
  Owned<T> make(void (*release)(T*), Create create, Args... arguments) const {
    T* made = nullptr;
    check(create(arguments..., &made));
    return {made, release};
  }

  // For one whose last argument receives something that needs no release.
  template <class T, class Query, class... Args>
  T ask(Query query, Args... arguments) const {
    T answer = {};
    check(query(arguments..., &answer));
    return answer;
  }

 private:
  explicit Api(const Card& card);

  const OrtApi* functions_ = nullptr;
  const char* version_ = nullptr;
  OrtEnv* environment_ = nullptr;
};

}  // namespace burnish::gpu
