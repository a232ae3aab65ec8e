#include "gpu/ort/api.h"

#include <dlfcn.h>

#include "base/error.h"
#include "gpu/engine.h"
#include "gpu/library.h"

namespace burnish::gpu {

const Api& Api::get(const Card& card) {
  static const Api loaded(card);
  return loaded;
}

Api::Api(const Card& card) {
  // The first release that tells which provider has each node. Later ones serve it too.
  constexpr uint32_t kVersion = 24;
  void* entry = dlsym(open_onnx_runtime(!card.is_stand_in), "OrtGetApiBase");
  if (!entry) fail("the library in {} is not ONNX Runtime", kLibraryVariable);
  const OrtApiBase* base = reinterpret_cast<decltype(&OrtGetApiBase)>(entry)();
  version_ = base->GetVersionString();
  functions_ = base->GetApi(kVersion);
  if (!functions_) fail("ONNX Runtime {} is too old; install 1.{} or later", version_, kVersion);
  // Errors come back as statuses, and a candidate that fails is no news for standard error.
  check(functions_->CreateEnv(ORT_LOGGING_LEVEL_FATAL, "burnish", &environment_));
  check(functions_->DisableTelemetryEvents(environment_));
}

void Api::check(OrtStatus* status) const {
  if (!status) return;
  const Owned<OrtStatus> owned(status, functions_->ReleaseStatus);
  std::string_view message = functions_->GetErrorMessage(status);
  message = message.substr(0, message.find_last_not_of(" \n") + 1);
  fail("ONNX Runtime {} says: {}", version_, message);
}

std::string runtime_version(const Card& card) { return Api::get(card).version(); }

}  // namespace burnish::gpu
