// fmt is compiled into this one file, so the library needs no libfmt at run time.
#define FMT_HEADER_ONLY

#include "core/error.hpp"

namespace ulna::detail {

std::string format_text(fmt::string_view pattern, fmt::format_args args) {
  return fmt::vformat(pattern, args);
}

}  // namespace ulna::detail
