#include "support/progress.hpp"

#include <unistd.h>

#include <cstdio>
#include <string>
#include <utility>

namespace ulna::support {
namespace {

/// What the terminal's last line has.
std::string shown_bar;

}  // namespace

void show_progress(std::string_view title, size_t done, size_t total) {
  constexpr size_t width = 30;
  static const bool is_terminal = isatty(STDERR_FILENO) != 0;
  if (!is_terminal || done >= total) {
    return hide_progress();
  }
  const size_t filled = width * done / total;
  const std::string bar = std::string(title) + " [" + std::string(filled, '#') +
                          std::string(width - filled, '.') + "] " +
                          std::to_string(100 * done / total) + "%";
  if (std::exchange(shown_bar, bar) != bar) {
    std::fprintf(stderr, "\r%s\x1b[K", bar.c_str());
  }
}

void hide_progress() {
  if (!std::exchange(shown_bar, {}).empty()) {
    std::fputs("\r\x1b[K", stderr);
  }
}

}  // namespace ulna::support
