#include "support/files.hpp"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <map>
#include <memory>
#include <set>

#include "support/text.hpp"

namespace ulna::support {
namespace {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

[[noreturn]] void fail_to(std::string_view action, const std::string& path, int error) {
  throw Error(ErrorKind::file, format("cannot {} {}: {}", action, path, std::strerror(error)));
}

bool write_all(const std::string& path, std::string_view contents) {
  const File file(std::fopen(path.c_str(), "wb"));
  return file && std::fwrite(contents.data(), 1, contents.size(), file.get()) == contents.size() &&
         std::fflush(file.get()) == 0;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return lower;
}

std::string safe_file_name(std::string_view name) {
  // The end of a long name is what tells it from its neighbours.
  constexpr size_t longest = 100;
  std::string safe(name.substr(name.size() - std::min(name.size(), longest)));
  for (size_t i = 0; i < safe.size(); ++i) {
    const bool is_inner_mark = i > 0 && (safe[i] == '.' || safe[i] == '-');
    if (std::isalnum(static_cast<unsigned char>(safe[i])) == 0 && !is_inner_mark) {
      safe[i] = '_';
    }
  }
  return safe.empty() ? "output" : safe;
}

}  // namespace

std::string read_file(const std::string& path) {
  const File file(std::fopen(path.c_str(), "rb"));
  if (!file) {
    fail_to("open", path, errno);
  }
  std::string contents;
  char block[1 << 16];
  while (const size_t count = std::fread(block, 1, sizeof block, file.get())) {
    contents.append(block, count);
  }
  if (std::ferror(file.get()) != 0) {
    fail_to("read", path, errno);
  }
  return contents;
}

void refuse_failed_download(std::string_view contents) {
  // Pages often start with many blank lines.
  constexpr size_t longest_start = 1024;
  const std::string start =
      lower_case(trim(without_byte_order_mark(contents.substr(0, longest_start))));
  if (start.starts_with("version https://git-lfs.github.com/spec/")) {
    refuse("it is a Git LFS pointer, not the file itself; fetch that with `git lfs pull`");
  }
  if (start.starts_with("<!doctype html") || start.starts_with("<html")) {
    refuse("it is an HTML page, not the file itself; download that by its raw link");
  }
}

void write_file(const std::string& path, std::string_view contents) {
  const std::filesystem::path folder = std::filesystem::absolute(path).parent_path();
  std::error_code status;
  std::filesystem::create_directories(folder, status);
  if (status) {
    fail_to("make the folder", folder, status.value());
  }
  // Renaming would put a file in the place of a pipe, a device or a link.
  const bool exists = std::filesystem::exists(std::filesystem::symlink_status(path, status));
  if (exists && !std::filesystem::is_regular_file(path, status)) {
    if (!write_all(path, contents)) {
      fail_to("write", path, errno);
    }
    return;
  }
  const std::string place = exists ? std::filesystem::canonical(path).string() : path;
  const std::string temporary = format("{}.{}.tmp", place, getpid());
  if (!write_all(temporary, contents) || std::rename(temporary.c_str(), place.c_str()) != 0) {
    const int error = errno;
    std::remove(temporary.c_str());
    fail_to("write", path, error);
  }
}

std::string extension_of(const std::string& path) {
  return lower_case(std::filesystem::path(path).extension().string());
}

bool is_folder(const std::string& path) {
  std::error_code status;
  return std::filesystem::is_directory(path, status);
}

std::vector<std::string> files_in(const std::string& folder) {
  std::error_code status;
  std::vector<std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator(folder, status)) {
    if (!entry.path().filename().string().starts_with('.') && !is_folder(entry.path())) {
      paths.push_back(entry.path());
    }
  }
  if (status) {
    fail_to("list", folder, status.value());
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

std::string path_in(const std::string& folder, const std::string& name) {
  return std::filesystem::path(folder) / name;
}

std::vector<std::string> safe_file_names(const std::vector<std::string>& names) {
  std::vector<std::string> results;
  std::set<std::string> taken;
  std::map<std::string, int> copies;
  for (const std::string& name : names) {
    const std::string stem = safe_file_name(name);
    std::string candidate = stem;
    while (!taken.insert(candidate).second) {
      candidate = format("{}-{}", stem, ++copies[stem] + 1);
    }
    results.push_back(candidate);
  }
  return results;
}

}  // namespace ulna::support
