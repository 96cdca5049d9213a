#include "net/resources.h"

#include <unistd.h>

#include <fstream>
#include <map>

#include <gtest/gtest.h>

namespace fanlight::net {
namespace {

size_t limit_with(const std::map<std::string, std::string>& files) {
  const auto root =
      std::filesystem::temp_directory_path() / ("fanlight-cgroup-" + std::to_string(::getpid()));
  for (const auto& [path, text] : files) {
    std::filesystem::create_directories((root / path).parent_path());
    std::ofstream{root / path} << text << '\n';
  }
  const size_t limit = memory_limit(root);
  std::filesystem::remove_all(root);
  return limit;
}

TEST(MemoryLimit, IsThatOfAContainerUnderEitherVersion) {
  EXPECT_EQ(limit_with({{"proc/self/cgroup", "0::/"}, {"sys/fs/cgroup/memory.max", "1000"}}), 1000U);
  EXPECT_EQ(limit_with({{"proc/self/cgroup", "5:cpu:/docker/a\n4:memory:/docker/a\n0::/"},
                        {"sys/fs/cgroup/memory/memory.limit_in_bytes", "2000"}}),
            2000U);
}

TEST(MemoryLimit, IsTheLeastOnTheWayToAService) {
  EXPECT_EQ(limit_with({{"proc/self/cgroup", "0::/a.slice/b.slice/c.service"},
                        {"sys/fs/cgroup/a.slice/memory.max", "3000"},
                        {"sys/fs/cgroup/a.slice/b.slice/memory.max", "4000"},
                        {"sys/fs/cgroup/a.slice/b.slice/c.service/memory.max", "max"},
                        {"sys/fs/cgroup/other.slice/memory.max", "1"}}),
            3000U);
}

TEST(MemoryLimit, IsNoneWithoutOne) {
  EXPECT_EQ(limit_with({{"proc/self/cgroup", "0::/"}, {"sys/fs/cgroup/memory.max", "max"}}), SIZE_MAX);
  EXPECT_EQ(limit_with({}), SIZE_MAX);
}

}  // namespace
}  // namespace fanlight::net
