#pragma once

#include <atomic>
#include <vector>

#include "base/allocation.hpp"
#include "base/hash.hpp"

namespace ulna {

/// One of the files that make up a model. Slices of its bytes know that they lie in it.
class SourceFile {
 public:
  /// The bytes as a source file. `number` tells it from the model's others. `checksums` are those
  /// of its chunks, if it has any.
  static SharedBytes open(const SharedBytes& bytes, uint64_t number, SharedBytes checksums = {});

  SourceFile(SharedBytes bytes, uint64_t number, SharedBytes checksums);

  /// Identifies a place in the model, the same in every process.
  Hash key_of(const void* place) const;

  /// Refuses a slice under which a chunk is damaged. Each chunk is checked only once.
  void verify(const SharedBytes& slice) const;

  /// See `drop_mapped_pages`.
  void drop_pages(const SharedBytes& slice) const;

 private:
  SharedBytes bytes_;
  uint64_t number_;
  SharedBytes checksums_;
  mutable std::vector<std::atomic<bool>> verified_;
};

}  // namespace ulna
