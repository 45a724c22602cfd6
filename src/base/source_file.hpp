#pragma once

#include <cstdint>

#include "base/allocation.hpp"
#include "base/hash.hpp"

namespace ulna {

/// One of the files that make up a model. Slices of its bytes know that they lie in it.
///
/// A reader can look at the file's structure where it lies. Weights may not be there, or not be
/// checked yet, so their slices go through `read` or `fetch`. It is safe from many threads.
class SourceFile {
 public:
  /// Bytes in memory as a source file. `number` tells it from the model's others. `checksums` are
  /// those of its chunks, if it has any.
  static SharedBytes open(const SharedBytes& bytes, uint64_t number, SharedBytes checksums = {});

  virtual ~SourceFile() = default;

  /// Identifies a place in the model, the same in every process.
  Hash key_of(const void* place) const { return Hash().add(number_).add(offset_of(place)); }

  /// What the slice held when the model was loaded, or else an Error of the kind `file`.
  virtual SharedBytes read(const SharedBytes& slice) const = 0;
  /// The same, and kept in memory until it is released.
  virtual SharedBytes fetch(const SharedBytes& slice) const { return read(slice); }
  /// Says that what lies in the slice has been packed, so that it need not stay in memory.
  virtual void release(const SharedBytes& slice) const = 0;

  /// Notes a slice that may be fetched later.
  virtual void expect(const SharedBytes& /*slice*/) const {}
  /// Those slices that have been neither fetched nor released: their size, and fetching them.
  virtual size_t expected_bytes() const { return 0; }
  virtual void fetch_expected() const {}

  /// Gives up what can be read again at no risk; see `drop_mapped_pages`.
  virtual void drop_pages(const SharedBytes& /*slice*/) const {}

 protected:
  SourceFile(const void* first, uint64_t number) : first_(first), number_(number) {}

  size_t offset_of(const void* place) const {
    return static_cast<const std::byte*>(place) - static_cast<const std::byte*>(first_);
  }

 private:
  const void* first_;
  uint64_t number_;
};

/// These two take bytes that lie in no source file too.
SharedBytes read_checked(const SharedBytes& bytes);
SharedBytes fetch(const SharedBytes& bytes);

}  // namespace ulna
