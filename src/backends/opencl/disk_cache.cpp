#include "backends/opencl/disk_cache.hpp"

#include <bit>
#include <cstdlib>
#include <fstream>

#include "base/error.hpp"
#include "platform/output_file.hpp"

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

DiskCache::DiskCache(const std::optional<std::string>& folder, Prepared* prepared)
    : folder_(folder ? fs::path(*folder) : default_folder()), prepared_(prepared) {}

std::optional<std::string> DiskCache::read(const Hash& key) const {
  if (const auto saved = prepared_ != nullptr ? prepared_->find(key) : std::nullopt) {
    return std::string(saved->text());
  }
  return read_from_folder(key);
}

std::optional<std::string> DiskCache::read_program(const Hash& key) const {
  if (const auto saved = prepared_ != nullptr ? prepared_->find_program(key) : std::nullopt) {
    return std::string(saved->text());
  }
  return read_from_folder(key);
}

std::optional<std::string> DiskCache::read_from_folder(const Hash& key) const {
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
  try {
    // Only its owner can read or change the new file.
    OutputFile file(folder_ / hexadecimal(key), 0600);
    file.write(checksum(key, contents).append(contents));
    file.commit();
  } catch (const Error&) {
    // A read-only or full folder only costs time.
  }
}

void DiskCache::offer(const Hash& key, std::function<std::string()> fetch) const {
  if (prepared_ != nullptr) {
    prepared_->offer(key, std::move(fetch));
  }
}

}  // namespace ulna::opencl
