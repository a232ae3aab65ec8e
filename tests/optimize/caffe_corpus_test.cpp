// Real Caffe models must reach the kernels: the reference gives the same answers, only slowly.
#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <set>

#include "burnish/optimize.h"
#include "optimize/samples.h"
#include "runtime/model_access.h"
#include "runtime/session.h"
#include "support/folder.h"

namespace burnish {
namespace {

namespace fs = std::filesystem;

// Below this, a step costs less than its call.
constexpr int64_t kFewElements = 512;

std::string file_in(const fs::path& folder, std::string_view suffix) {
  for (const fs::path& path : fs::directory_iterator(folder)) {
    if (path.extension() == suffix) return path;
  }
  return "";
}

std::set<std::string> operators_on_the_reference(const fs::path& folder) {
  const testing::TemporaryFolder scratch;
  Options options;
  options.weights = file_in(folder, ".caffemodel");
  options.bank = scratch.path("bank");
  Session session(ModelAccess::program(convert(file_in(folder, ".prototxt"), options)));
  const Tensors inputs =
      conform_samples(session.program().graph(), read_samples(folder / "inputs.npz"))[0];
  std::set<std::string> operators;
  for (const StepRecord& step : session.trace(inputs)) {
    const auto is_large = [](const Operand& one) {
      return element_count(one.shape) > kFewElements;
    };
    if (step.tactic == "reference" && (std::ranges::any_of(step.workload.inputs, is_large) ||
                                       std::ranges::any_of(step.workload.outputs, is_large))) {
      operators.insert(session.program().site(step.node).node.op);
    }
  }
  return operators;
}

TEST(CaffeCorpus, RunsOnFastKernels) {
  const char* corpus = std::getenv("BURNISH_CORPUS");
  if (!corpus || !*corpus) GTEST_SKIP() << "BURNISH_CORPUS does not name a folder of real models";
  int models = 0;
  for (const fs::path& folder : fs::directory_iterator(fs::path(corpus) / "caffe")) {
    EXPECT_THAT(operators_on_the_reference(folder), ::testing::IsEmpty()) << folder;
    ++models;
  }
  EXPECT_GT(models, 0);
}

}  // namespace
}  // namespace burnish
