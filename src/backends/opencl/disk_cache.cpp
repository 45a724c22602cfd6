#include "backends/opencl/disk_cache.hpp"

#include <unistd.h>

#include <bit>
#include <cstdlib>
#include <fstream>

#include "core/error.hpp"

namespace ulna::opencl {
namespace {

namespace fs = std::filesystem;

/// Far above any program.
constexpr uintmax_t largest_file = uintmax_t{64} << 20;
constexpr size_t checksum_size = 32;

std::string hexadecimal(const Hash& hash) {
  const auto words = std::bit_cast<std::array<uint64_t, 2>>(hash);
  return format("{:016x}{:016x}", words[0], words[1]);
}

std::string checksum(const Hash& key, std::string_view contents) {
  return hexadecimal(Hash(key).add(contents));
}

fs::path default_folder() {
  if (const char* folder = secure_getenv("ULNA_CACHE_DIR")) {
    return folder;
  }
  if (const char* caches = secure_getenv("XDG_CACHE_HOME"); caches != nullptr && *caches == '/') {
    return fs::path(caches) / "ulna";
  }
  const char* home = secure_getenv("HOME");
  return home != nullptr && *home == '/' ? fs::path(home) / ".cache/ulna" : fs::path();
}

}  // namespace

DiskCache::DiskCache(const std::optional<std::string>& folder)
    : folder_(folder ? fs::path(*folder) : default_folder()) {}

std::optional<std::string> DiskCache::read(const Hash& key) const {
  const fs::path path = folder_ / hexadecimal(key);
  std::error_code error;
  const uintmax_t size = is_on() ? fs::file_size(path, error) : 0;
  if (error || size < checksum_size || size > largest_file) {
    return std::nullopt;
  }
  std::string bytes(size, '\0');
  std::ifstream(path, std::ios::binary).read(bytes.data(), static_cast<std::streamsize>(size));
  std::string contents = bytes.substr(checksum_size);
  return bytes.starts_with(checksum(key, contents)) ? std::optional(std::move(contents))
                                                    : std::nullopt;
}

void DiskCache::write(const Hash& key, std::string_view contents) const {
  if (!is_on()) {
    return;
  }
  std::error_code error;
  fs::create_directories(folder_, error);
  const fs::path path = folder_ / hexadecimal(key);
  // Only its owner can read or change the new file.
  std::string unfinished = path.string() + ".XXXXXX";
  const int file = mkstemp(unfinished.data());
  if (file < 0) {
    return;
  }
  const std::string bytes = checksum(key, contents).append(contents);
  const bool is_whole = ::write(file, bytes.data(), bytes.size()) == std::ssize(bytes);
  if (close(file) != 0 || !is_whole || rename(unfinished.c_str(), path.c_str()) != 0) {
    unlink(unfinished.c_str());
  }
}

}  // namespace ulna::opencl
