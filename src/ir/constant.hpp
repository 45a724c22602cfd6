#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "base/allocation.hpp"
#include "base/function_ref.hpp"
#include "base/hash.hpp"
#include "base/tensor.hpp"
#include "ops/op.hpp"

namespace ulna {

/// The elements of a constant, kept alive for as long as this lives.
struct ConstantData : TensorView {
  SharedBytes bytes;

  template <class T>
  const T* as() const {
    return static_cast<const T*>(data);
  }
};

/// A tensor whose elements are known before a run. It is immutable, and copies are cheap.
///
/// A large constant that is derived from others is only a recipe, evaluated whenever it is read.
/// So planning a new shape touches no weight: its key finds what was packed from it before. And a
/// transposed or dequantised weight is gone again once it has been packed.
class Constant {
 public:
  /// No constant.
  Constant() = default;

  /// Keyed by its contents. The tensor must not change afterwards.
  explicit Constant(Tensor tensor);

  /// The same, and cheaper where there is no tensor yet.
  static Constant written(const TensorType& type,
                          FunctionRef<void(const MutableTensorView&)> write);
  static Constant copied(const TensorView& tensor);

  /// Elements in a model's own bytes, not copied. Refuses bytes that are not the type's size.
  static Constant stored(const TensorType& type, const SharedBytes& bytes);

  /// Elements that `decode` makes from a model's bytes (sparse, 4-bit, varint), whenever they are
  /// read. `source` must be what they are decoded from; with `method` it makes the key. `decode`
  /// gets at them through `fetch`, or through another constant.
  static Constant decoded(const TensorType& type, const SharedBytes& source, const Hash& method,
                          std::function<void(const MutableTensorView&)> decode);

  /// An int8 or uint8 element for each 2 or 4 bits of `packed`, which is read from `source`. The
  /// first is at a byte's low end.
  static Constant unpacked(const TensorType& type, const Constant& packed, int bits,
                           const SharedBytes& source);

  /// Gives `take` each result of an op on constants, of which optional ones may be null. `work` is
  /// that of the op and of reading its inputs.
  static void derive(const Op& op, std::span<const Constant* const> inputs,
                     const OutputTypes& types, double work,
                     FunctionRef<void(const Constant&)> take);

  /// The same for an op with one operand and one result.
  Constant derived(const Op& op, const TensorType& type) const;

  explicit operator bool() const { return state_ != nullptr; }
  const TensorType& type() const;

  /// Constants with equal keys have equal types and elements.
  const Hash& key() const;

  /// Whether it is so small that holding a copy costs less than sharing it through a cache.
  bool is_small() const;

  /// What each reading costs, if it is a recipe; see `work_of`.
  double reading_work() const;

  /// The last op of a recipe. Null for any other constant.
  const Op* op() const;
  /// That op's operands, of which optional ones may be false; or what was `unpacked`.
  std::span<const Constant> operands() const;
  /// The bits of each element that was `unpacked`. Zero for any other constant.
  int unpacked_bits() const;

  /// Where the elements lie in the model, which is not to say that they can be read there. Empty
  /// if they must be computed.
  SharedBytes stored_bytes() const;

  /// The elements, aligned for their type. This evaluates a recipe, so keep the result.
  ConstantData read() const;

  /// The same bytes at any alignment, which may spare a copy.
  SharedBytes bytes() const;

  std::vector<int64_t> integers() const;
  std::vector<double> reals() const;

  /// Says that the elements are held in another form, so the file's bytes need not stay in memory.
  void release_source() const;

 private:
  struct State;
  struct SmallState;
  explicit Constant(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  explicit Constant(State state);
  Constant(const TensorType& type, const SharedBytes& contents);
  static Constant evaluate_small(const Op& op, std::span<const Constant* const> inputs,
                                 const TensorType& type);

  std::shared_ptr<const State> state_;
};

}  // namespace ulna
