#pragma once

#include <memory>
#include <new>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/hash.hpp"
#include "base/small_vector.hpp"
#include "base/tensor.hpp"
#include "ops/op_id.hpp"

namespace ulna {

[[noreturn]] void missing_operand(size_t index);

/// The operands of an op. An optional one may be absent, at the end or in the middle.
template <class T>
class Operands {
 public:
  explicit Operands(std::span<const T* const> items) : items_(items) {}

  size_t size() const { return items_.size(); }
  bool has(size_t index) const { return index < size() && items_[index] != nullptr; }

  /// Refuses the model if the operand is absent.
  const T& operator[](size_t index) const {
    if (!has(index)) {
      missing_operand(index);
    }
    return *items_[index];
  }

 private:
  std::span<const T* const> items_;
};

using InputTypes = Operands<TensorType>;
using OutputTypes = SmallVector<TensorType, 2>;
using Inputs = Operands<TensorView>;
using Outputs = std::span<const MutableTensorView>;

/// Receives an op's attributes. They are printed, hashed or shown to a plug-in in this way.
class Attributes {
 public:
  virtual ~Attributes() = default;

  template <class T>
  void operator()(std::string_view name, const T& value) {
    if constexpr (requires { value.attributes(*this); }) {
      value.attributes(*this);
    } else if constexpr (std::is_enum_v<T>) {
      text(name, to_string(value));
    } else if constexpr (std::is_floating_point_v<T>) {
      real(name, value);
    } else if constexpr (std::is_integral_v<T>) {
      integer(name, value);
    } else {
      list(name, value);
    }
  }

 private:
  virtual void text(std::string_view name, std::string_view value) = 0;
  virtual void real(std::string_view name, double value) = 0;
  virtual void integer(std::string_view name, int64_t value) = 0;
  virtual void list(std::string_view name, const Dims& values) = 0;
};

/// What a struct needs to be an op. Beside these it has `attributes`, unless it has none.
template <class T>
concept OpDefinition = requires(const T& op, InputTypes types, Inputs inputs, Outputs outputs) {
  std::string_view{T::name};
  OpId{T::id};
  // The shape rule. It checks everything that `evaluate` and the kernels rely on.
  OutputTypes{op.infer(types)};
  // The plain evaluation, which is the op's definition.
  op.evaluate(inputs, outputs);
};

/// Any op, immutable and cheap to copy. Most are a few numbers, which lie in the Op itself.
class Op {
 public:
  template <OpDefinition T>
  Op(T definition) : id_(T::id), methods_(&methods_of<T>) {
    if constexpr (is_small<T>) {
      new (small_) T(definition);
    } else {
      large_ = std::make_shared<T>(std::move(definition));
    }
  }

  std::string_view name() const { return methods_->name; }
  OpId id() const { return id_; }
  OutputTypes infer(InputTypes inputs) const { return methods_->infer(*this, inputs); }
  void evaluate(Inputs inputs, Outputs outputs) const {
    methods_->evaluate(*this, inputs, outputs);
  }
  void attributes(Attributes& visit) const { methods_->attributes(*this, visit); }

  /// Null unless this op is a T. It points into this Op.
  template <OpDefinition T>
  const T* as() const {
    return id_ == T::id ? &definition_in<T>(*this) : nullptr;
  }

  /// Covers the name and the attributes.
  Hash hash() const;

  /// "Concat(axis=3)"
  friend std::string to_string(const Op& op);

 private:
  struct Methods {
    std::string_view name;
    void (*attributes)(const Op& op, Attributes& visit);
    OutputTypes (*infer)(const Op& op, InputTypes inputs);
    void (*evaluate)(const Op& op, Inputs inputs, Outputs outputs);
  };

  static constexpr size_t small_bytes = 12;

  template <class T>
  static constexpr bool is_small = std::is_trivially_copyable_v<T> && sizeof(T) <= small_bytes &&
                                   alignof(T) <= alignof(OpId);

  template <class T>
  static const T& definition_in(const Op& op) {
    return *static_cast<const T*>(is_small<T> ? op.small_ : op.large_.get());
  }

  template <class T>
  static constexpr Methods methods_of{
      T::name,
      [](const Op& op, Attributes& visit) {
        if constexpr (requires(const T& definition) { definition.attributes(visit); }) {
          definition_in<T>(op).attributes(visit);
        }
      },
      [](const Op& op, InputTypes inputs) -> OutputTypes {
        return definition_in<T>(op).infer(inputs);
      },
      [](const Op& op, Inputs in, Outputs out) { definition_in<T>(op).evaluate(in, out); }};

  OpId id_;
  alignas(OpId) std::byte small_[small_bytes]{};
  const Methods* methods_;
  std::shared_ptr<const void> large_;
};

}  // namespace ulna
