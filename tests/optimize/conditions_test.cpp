// What a job needs of the machine, against a made-up /proc and /sys.
#include <gmock/gmock.h>

#include "optimize/needs.h"
#include "support/errors.h"
#include "support/folder.h"
#include "support/graphs.h"

namespace burnish::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(MemoryRoom, IsTheTightestOfTheMachineAndEveryCgroupAbove) {
  const TemporaryFolder root;
  const auto room = [&] { return memory_room(root.path(".")).value_or(Room()).bytes; };
  root.write("proc/meminfo", "MemTotal: 9000 kB\nMemFree: 10 kB\nMemAvailable:   8000 kB\n");
  root.write("proc/self/cgroup", "4:memory:/old\n0::/outer/inner\n");
  root.write("sys/fs/cgroup/outer/inner/memory.max", "max\n");
  EXPECT_EQ(room(), 8000 * 1024);

  root.write("sys/fs/cgroup/outer/memory.max", "5000\n");
  root.write("sys/fs/cgroup/outer/memory.current", "4000\n");
  root.write("sys/fs/cgroup/outer/memory.stat", "anon 1\ninactive_file 500\nactive_file 20\n");
  EXPECT_EQ(room(), 1520);

  root.write("sys/fs/cgroup/memory/old/memory.limit_in_bytes", "900\n");
  root.write("sys/fs/cgroup/memory/old/memory.usage_in_bytes", "200\n");
  EXPECT_EQ(room(), 700);
}

TEST(MemoryNeeded, CountsWeightsPackedCopiesAndTheStatedShapes) {
  const Graph graph = typed_graph(R"(
    input x: float32[n,10]
    const w: float32[10,30]
    y = MatMul(x, w)
    output y)");
  EXPECT_EQ(memory_needed(graph, 1, {}), 2 * 4 * 300);
  const std::vector<TuningPoint> points =
      tuning_points(graph, parse_tensor_info("x:float(1*10,50*10)"));
  EXPECT_EQ(memory_needed(graph, 2, points), 3 * 4 * 300 + 4 * 50 * (10 + 30));
}

TEST(MemoryCheck, RefusesWhatCannotFitAndWarnsOfWhatMayNot) {
  Progress progress({});
  check_memory(1'000'000, Room{9'000'000, "the machine"}, progress);
  check_memory(1'000'000, Room{2'000'000, "the machine"}, progress);
  EXPECT_THAT(progress.warnings(), ElementsAre(HasSubstr("the machine leaves 2.0 MB")));
  EXPECT_THAT(error_of([&] {
                check_memory(1'000'000, Room{5000, "a limit"}, progress);
              }),
              HasSubstr("needs at least 1.0 MB, but a limit leaves 5.0 kB"));
}

}  // namespace
}  // namespace burnish::testing
