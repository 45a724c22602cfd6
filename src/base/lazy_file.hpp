#pragma once

#include <string_view>
#include <vector>

#include "base/file_span.hpp"
#include "base/function_ref.hpp"

// How a model's file is held unless it is mapped. The file may change at any time, and a copy of
// all of it would double the memory, since most weights are packed into another form. So:
//
//   file     | tables | weights 1 | tables |  weights 2  | tables |
//   image    | tables |           | tables |             | tables |    read once, never changed
//   fetched           | weights 1 |                                    until it has been packed
//
// The image has the file's layout, so readers and keys work on it as on a mapping. Its holes are
// zeros that take no memory. Each chunk of the file gets a checksum when it is first read, and what
// is read again must have the same.

namespace ulna {

struct ByteRange {
  size_t begin;
  size_t end;
};

/// A smaller hole would save less than the pages at its edges cost.
constexpr size_t least_hole_bytes = 16 << 10;

/// Gives some bytes of a file, or as many of them as it has.
using Peek = FunctionRef<std::string_view(size_t offset, size_t size)>;

/// Tells where the weights lie in a file of this size. Nothing is trusted to it: a reader that
/// finds zeros in the wrong place only takes the file for damaged.
using HoleFinder = FunctionRef<std::vector<ByteRange>(size_t size, Peek peek)>;

/// As `SourceFile::open`, for bytes that need not be in memory.
SharedBytes open_source_file(const FileSpan& span, uint64_t number, SharedBytes checksums,
                             HoleFinder find_holes);

/// For a file with nothing in it but weights.
std::vector<ByteRange> one_hole(size_t size, Peek peek);

}  // namespace ulna
