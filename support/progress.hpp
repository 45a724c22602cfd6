#pragma once

#include <cstddef>
#include <string_view>

namespace ulna::support {

/// Draws a bar on stderr, if that is a terminal. It goes when the work is done.
void show_progress(std::string_view title, size_t done, size_t total);

/// Makes way for other text.
void hide_progress();

}  // namespace ulna::support
