#pragma once

#include <string>

#include "base/lazy_file.hpp"
#include "lowering/program.hpp"

// The `.ulna` file. docs/saved-models.md defines it.

namespace ulna::container {

/// Whether the bytes start as such a file does. They may still be cut off or damaged.
bool is_container(std::string_view start);

/// Checks the table of sections. The bytes of the model and of the prepared parts are left to be
/// checked when they are wanted.
Source read(const FileSpan& file, HoleFinder find_holes);

/// With these prepared parts in place of the source's own. It refuses to replace a file of the
/// source's, unless that is a `.ulna` file itself.
void write(const Source& source, const PreparedParts& prepared, const std::string& path);

/// Refuses a source whose model or external files fail their checksums.
void verify(const Source& source);

/// The same but for the stored constants, which check themselves when they are read. With their
/// packed forms at hand, most never are.
void verify_all_but_weights(const Program& program);

}  // namespace ulna::container
