// The thread pool, the CPU quota, memory, and files that appear whole or not at all.
#include <gmock/gmock.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <thread>

#include "base/cgroup.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/thread_pool.h"
#include "support/errors.h"
#include "support/folder.h"

namespace burnish {
namespace {

using ::testing::ElementsAre;
using testing::error_of;
using ::testing::HasSubstr;
using testing::TemporaryFolder;

template <class Body>
void run_on(ThreadPool& pool, int64_t count, int threads, const Body& body) {
  const auto task = [](const void* context, int64_t index, int thread) {
    (*static_cast<const Body*>(context))(index, thread);
  };
  pool.run(count, threads, task, &body);
}

// Whether each index ran once, and no two tasks held one thread number at a time.
bool keeps_its_contract(ThreadPool& pool, int64_t count, int threads) {
  std::vector<std::atomic<int>> visits(count);
  std::vector<std::atomic<bool>> seats(threads);
  std::atomic<bool> sound = true;
  run_on(pool, count, threads, [&](int64_t index, int thread) {
    if (thread < 0 || thread >= threads || seats[thread].exchange(true)) {
      sound = false;
      return;
    }
    ++visits[index];
    if (index % 64 == 0) std::this_thread::yield();
    seats[thread] = false;
  });
  return sound && std::ranges::all_of(visits, [](const auto& times) { return times == 1; });
}

// The status that `body` leaves in a forked child.
template <class Body>
int status_in_child(const Body& body) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);  // Turns a hang into a failure.
    _exit(body() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

TEST(ThreadPool, RunsEachIndexOnceWhateverItsSize) {
  for (const int workers : {0, 1, 64}) {
    ThreadPool pool(workers);
    for (const int threads : {1, 2, 7, 65, 300}) {
      for (const int64_t count : {0, 1, 2, 64, 1000}) {
        EXPECT_TRUE(keeps_its_contract(pool, count, threads))
            << workers << " workers, " << threads << " threads, " << count << " tasks";
      }
    }
  }
}

TEST(ThreadPool, ServesConcurrentCallers) {
  ThreadPool pool(64);
  std::atomic<int> failures = 0;
  std::vector<std::thread> callers;
  for (int caller = 0; caller < 6; ++caller) {
    callers.emplace_back([&, caller] {
      for (int round = 0; round < 10; ++round) {
        if (!keeps_its_contract(pool, 100 + round, 2 + 5 * caller)) ++failures;
      }
    });
  }
  for (std::thread& caller : callers) caller.join();
  EXPECT_EQ(failures, 0);
}

TEST(ThreadPool, WorkersTakePartAndFlushDenormals) {
  ThreadPool pool(3);
  std::atomic<int> arrived = 0;
  std::vector<float> halves(4, -1);
  // No task ends until all have started, so each has a thread of its own.
  run_on(pool, 4, 4, [&](int64_t, int thread) {
    for (++arrived; arrived < 4;) std::this_thread::yield();
    const volatile float least_normal = 0x1p-126F;
    halves[thread] = least_normal / 2;
  });
  EXPECT_THAT(halves, ElementsAre(0x1p-127F, 0, 0, 0));
}

TEST(ThreadPool, AllowsJobsInsideJobs) {
  ThreadPool pool(3);
  std::atomic<int> sound = 0;
  run_on(pool, 8, 3, [&](int64_t, int) { sound += keeps_its_contract(pool, 50, 4) ? 1 : 0; });
  EXPECT_EQ(sound, 8);
}

TEST(ThreadPool, AForkedChildGetsItsOwn) {
  ThreadPool& parent = ThreadPool::shared();
  ASSERT_TRUE(keeps_its_contract(parent, 1000, 4));
  const auto in_child = [&] {
    return &ThreadPool::shared() != &parent && keeps_its_contract(ThreadPool::shared(), 1000, 4);
  };
  EXPECT_EQ(status_in_child(in_child), 0);
  EXPECT_TRUE(keeps_its_contract(ThreadPool::shared(), 1000, 4));
}

TEST(CpuQuota, IsTheLeastOfAGroupAndItsAncestors) {
  const TemporaryFolder root;
  const auto quota = [&] { return cpu_quota(root.path(".")); };
  EXPECT_EQ(quota(), std::nullopt);

  root.write("proc/self/cgroup", "0::/pod/web:1\n");
  root.write("sys/fs/cgroup/pod/web:1/cpu.max", "max 100000\n");
  root.write("sys/fs/cgroup/other/cpu.max", "10000 100000\n");
  EXPECT_EQ(quota(), std::nullopt);
  root.write("sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
  EXPECT_EQ(quota(), 2.5);
  root.write("sys/fs/cgroup/pod/web:1/cpu.max", "25000 50000\n");
  EXPECT_EQ(quota(), 0.5);
}

TEST(CpuQuota, IsFoundInTheFirstVersionOfCgroups) {
  const TemporaryFolder root;
  const auto limit = [&](const std::string& group, std::string_view quota) {
    root.write("sys/fs/cgroup/cpu" + group + "/cpu.cfs_quota_us", quota);
    root.write("sys/fs/cgroup/cpu" + group + "/cpu.cfs_period_us", "100000\n");
    return cpu_quota(root.path("."));
  };
  root.write("proc/self/cgroup", "3:cpuset:/other\n2:cpu,cpuacct:/slice/web\n0::/\n");
  EXPECT_EQ(limit("", "-1\n"), std::nullopt);
  EXPECT_EQ(limit("/other", "10000\n"), std::nullopt);
  EXPECT_EQ(limit("", "400000\n"), 4);  // As a container sees its own.
  EXPECT_EQ(limit("/slice/web", "150000\n"), 1.5);
}

TEST(Slab, GivesZeroedBlocksThatStayApartAndOutliveIt) {
  const int64_t before = allocation_balance();
  std::vector<std::pair<std::shared_ptr<std::byte>, size_t>> blocks;
  int64_t total = 0;
  {
    Slab slab;
    for (const size_t bytes : {0, 100, 3 << 20, 3 << 20, 1, 0, 50 << 20, 777, 20 << 20, 65 << 20}) {
      std::byte* block = blocks.emplace_back(slab.allocate(bytes), bytes).first.get();
      EXPECT_EQ(reinterpret_cast<uintptr_t>(block) % kAlignment, 0);
      EXPECT_EQ(std::count(block, block + bytes, std::byte{0}), bytes);
      std::fill_n(block, bytes, static_cast<std::byte>(blocks.size()));
      total += static_cast<int64_t>(bytes);
    }
  }
  EXPECT_EQ(allocation_balance() - before, total);
  for (; !blocks.empty(); blocks.pop_back()) {
    const auto& [block, bytes] = blocks.back();
    const auto mark = static_cast<std::byte>(blocks.size());
    EXPECT_EQ(std::count(block.get(), block.get() + bytes, mark), bytes);
  }
  EXPECT_EQ(allocation_balance(), before);
}

TEST(FlushDenormals, RestoresTheCallersMode) {
  const volatile float least_normal = 0x1p-126F;
  volatile float half = -1;
  {
    const FlushDenormals mode;
    half = least_normal / 2;
  }
  EXPECT_EQ(float{half}, 0);
  EXPECT_GT(least_normal / 2, 0);
}

TEST(AtomicFile, ReplacesTheOldFileOnlyOnCommit) {
  const TemporaryFolder folder;
  const std::string path = folder.write("out", "old");
  AtomicFile(path).write("abandoned");
  EXPECT_EQ(folder.read("out"), "old");

  const std::shared_ptr<const MappedFile> reader = MappedFile::open(path);
  AtomicFile file(path);
  file.write("ne");
  file.write("w");
  EXPECT_EQ(folder.read("out"), "old");
  file.commit();
  EXPECT_EQ(folder.read("out"), "new");
  EXPECT_THAT(folder.names(), ElementsAre("out"));
  reader->release_pages();
  EXPECT_EQ(reader->bytes(), "old");
}

TEST(AtomicFile, SurvivesAKilledWriter) {
  const TemporaryFolder folder;
  const std::string path = folder.write("out", "old");
  const int status = status_in_child([&] {
    AtomicFile file(path);
    file.write("half");
    return raise(SIGKILL) == 0;
  });
  EXPECT_TRUE(WIFSIGNALED(status));
  EXPECT_EQ(folder.read("out"), "old");
}

TEST(Files, BadPathsAreExplained) {
  const TemporaryFolder folder;
  const std::string pipe = folder.path("pipe");
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  const auto writing = [](const std::string& path) {
    return error_of([&] { const AtomicFile file(path); });
  };
  const auto reading = [](const std::string& path) {
    return error_of([&] { MappedFile::open(path); });
  };
  EXPECT_THAT(writing(""), HasSubstr("empty"));
  EXPECT_THAT(writing(folder.path(".")), HasSubstr("a folder"));
  EXPECT_THAT(writing(folder.path("absent/out")), HasSubstr("folder does not exist"));
  EXPECT_THAT(writing(pipe), HasSubstr("not a regular file"));
  EXPECT_THAT(reading(folder.path("absent")), HasSubstr("no such file"));
  EXPECT_THAT(reading(folder.path(".")), HasSubstr("is a folder"));
  EXPECT_THAT(reading(pipe), HasSubstr("not a regular file"));
}

TEST(Files, ReleasingPagesLosesNothing) {
  const TemporaryFolder folder;
  const std::string text(1 << 21, 'x');
  const auto file = MappedFile::open(folder.write("a", text));
  MappedFile::release_pages(file->bytes().data() + 100, 1 << 15);
  EXPECT_TRUE(file->bytes() == text);
  // Memory that no file backs would come back as zeros.
  MappedFile::release_pages(text.data(), text.size());
  EXPECT_TRUE(text == std::string(1 << 21, 'x'));
}

TEST(Files, SameFileSeesThroughLinks) {
  const TemporaryFolder folder;
  const std::string path = folder.write("a", "x");
  ASSERT_EQ(symlink("a", folder.path("link").c_str()), 0);
  EXPECT_TRUE(same_file(path, folder.path("link")));
  EXPECT_FALSE(same_file(path, folder.write("b", "x")));
  EXPECT_FALSE(same_file(folder.path("absent"), folder.path("absent")));
}

}  // namespace
}  // namespace burnish
