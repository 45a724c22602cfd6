#pragma once

#include <span>
#include <string>
#include <vector>

#include "backends/opencl/device.hpp"
#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/shape.hpp"
#include "base/tensor.hpp"

namespace ulna::opencl {

/// Elements on the device: a tensor of the part, whose place comes later, or a fixed buffer.
struct Operand {
  /// In fp16, it is float16 for many tensors that the graph has as float32.
  DataType storage = DataType::float32;
  int tensor = -1;
  std::shared_ptr<const Buffer> buffer{};
  /// In elements, where several share a tensor.
  int64_t start = 0;
  /// True only of a constant that has been searched for infinities and NaNs.
  bool is_finite = false;

  explicit operator bool() const { return tensor >= 0 || buffer; }
};

/// The type in OpenCL C that elements of this type are computed in.
std::string_view type_name(DataType dtype);

/// The error of a plain float sum of so many terms is below 1e-4 of their total size, whatever they
/// are. A work-item that adds more needs LONG_SUMS; see kernels/carry.cl.
constexpr int64_t longest_plain_sum = 1024;

/// A kernel's macros, and its parameters with their arguments; see kernels/common.cl. All the text
/// is Ulna's own: a model contributes only numbers.
class Parameters {
 public:
  template <class T>
  Parameters& define(std::string_view name, const T& value) {
    macros_.push_back({std::string(name), format("{}", value)});
    return *this;
  }
  Parameters& define(std::string_view name, bool value = true) { return define(name, +value); }

  Parameters& reads(std::string_view name, const Operand& tensor);
  Parameters& writes(std::string_view name, const Operand& tensor);
  Parameters& image(std::string_view name, std::string_view type,
                    std::shared_ptr<const Buffer> image);
  Parameters& size(std::string_view name, int64_t value);
  Parameters& sizes(std::string_view name, const Dims& values);
  Parameters& divisor(std::string_view name, int64_t value);
  Parameters& divisors(std::string_view name, const Dims& values);
  Parameters& real(std::string_view name, float value);
  Parameters& append(const Parameters& other);

  /// The kernel takes each tensor's buffer, and then one struct: each one's offset, and the words.
  const std::vector<Operand>& tensors() const { return tensors_; }
  const std::vector<uint32_t>& words() const { return words_; }
  size_t argument_bytes() const;
  Hash macro_hash() const;

 protected:
  /// The definitions of the macros.
  std::string prelude() const;
  /// Frees their names for another kernel's.
  std::string postlude() const;

  /// Takes the parameters of a feeder, under other names and without its result.
  void pass_on_to(const Parameters& feeder);

 private:
  friend class RelayWriter;

  struct Macro {
    std::string name;
    std::string value;
  };

  struct Variable {
    std::string type;
    std::string name;
  };

  Parameters& tensor(std::string_view qualifier, std::string_view name, const Operand& operand);
  void add_divisor(int64_t value);
  /// The struct's: an offset for each buffer, and the numbers.
  std::vector<Variable> fields() const;
  std::vector<Macro> all_macros() const;

  std::vector<Macro> macros_;
  std::vector<Variable> buffers_;
  std::vector<Variable> numbers_;
  std::vector<Operand> tensors_;
  std::vector<uint32_t> words_;
};

/// One run of a kernel, as text and numbers.
struct Launch : Parameters {
  /// `files` are those of kernels/, without the extension. Those that all need go without saying.
  Launch(std::string_view kernel, std::vector<std::string_view> files, int64_t groups,
         int group_size);

  /// Makes another kernel's `feed` function a part of this one; see kernels/gemm_feed.cl.
  void embed(Launch feeder);

  std::string source(const Traits& traits) const;
  /// See kernels/common.cl.
  bool shares_buffers(const Traits& traits) const {
    return traits.shares_buffer_arguments && !is_long;
  }

  std::string kernel;
  std::vector<std::string_view> files;
  /// Whether it runs for so long that the host's time for launching it does not matter.
  bool is_long = false;
  int64_t groups;
  int group_size;
  /// Its local memory in vectors, if it can be a leg of a relay; see relay.hpp.
  int64_t board = 0;

 private:
  friend class RelayWriter;

  std::string own_source() const;

  /// What comes before its own: that of a feeder, or of a relay's legs.
  std::string embedded_source_;
};

using Launches = std::vector<Launch>;

}  // namespace ulna::opencl
