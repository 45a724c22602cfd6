#pragma once

#include <memory>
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

/// Receives an op's attributes. Printing and hashing are the two kinds.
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

/// Any op, immutable and cheap to copy.
class Op {
 public:
  template <OpDefinition T>
  Op(T definition) : holder_(std::make_shared<Holder<T>>(std::move(definition))), id_(T::id) {}

  std::string_view name() const { return holder_->name(); }
  OpId id() const { return id_; }
  OutputTypes infer(InputTypes inputs) const { return holder_->infer(inputs); }
  void evaluate(Inputs inputs, Outputs outputs) const { holder_->evaluate(inputs, outputs); }

  void attributes(Attributes& visit) const { holder_->attributes(visit); }

  /// Null unless this op is a T.
  template <OpDefinition T>
  const T* as() const {
    return id_ == T::id ? &static_cast<const Holder<T>&>(*holder_).op : nullptr;
  }

  /// Covers the name and the attributes.
  Hash hash() const;

  /// "Concat(axis=3)"
  friend std::string to_string(const Op& op);

 private:
  struct AnyHolder {
    virtual ~AnyHolder() = default;
    virtual std::string_view name() const = 0;
    virtual void attributes(Attributes& visit) const = 0;
    virtual OutputTypes infer(InputTypes inputs) const = 0;
    virtual void evaluate(Inputs inputs, Outputs outputs) const = 0;
  };

  template <class T>
  struct Holder final : AnyHolder {
    explicit Holder(T definition) : op(std::move(definition)) {}
    std::string_view name() const override { return T::name; }
    void attributes(Attributes& visit) const override {
      if constexpr (requires { op.attributes(visit); }) {
        op.attributes(visit);
      }
    }
    OutputTypes infer(InputTypes inputs) const override { return op.infer(inputs); }
    void evaluate(Inputs inputs, Outputs outputs) const override { op.evaluate(inputs, outputs); }

    T op;
  };

  std::shared_ptr<const AnyHolder> holder_;
  /// Here, so that a search for one kind of op need not load every holder.
  OpId id_;
};

}  // namespace ulna
