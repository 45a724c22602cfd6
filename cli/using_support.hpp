#pragma once

#include "support/text.hpp"

// The command prints, formats and reads files all over, so it takes those names as its own.
namespace ulna::cli {
using namespace support;
}
