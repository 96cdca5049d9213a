#pragma once

#include <cstddef>
#include <filesystem>

// What the process uses of the system, and what it may.
namespace fanlight::net {

// Raises the limit on open files as far as this process may, and returns it.
size_t raise_open_file_limit();

[[nodiscard]] size_t resident_memory();

// Before any thread starts. Otherwise glibc may give each large answer's memory back to the kernel and fault
// it in again for the next, which made a page of history three times as dear.
void keep_some_freed_memory();

// The least that the process's control group or any above it allows, or SIZE_MAX. libuv's own call knows
// nothing of cgroup v2 before 1.45, and Debian 12 has 1.44.
[[nodiscard]] size_t memory_limit(const std::filesystem::path& root = "/");

}  // namespace fanlight::net
