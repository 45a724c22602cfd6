#pragma once

#include <memory>
#include <type_traits>
#include <utility>

#include <armnn/Exceptions.hpp>

namespace armnn {

struct EmptyOptional {};

/// A value, a reference, or nothing.
template <class T>
class Optional {
  using Value = std::remove_reference_t<T>;

 public:
  Optional() = default;
  Optional(EmptyOptional) {}
  Optional(const T& value) : value_(hold(value, std::is_reference<T>())) {}
  Optional(const Optional& other)
      : value_(other ? hold(*other.value_, std::is_reference<T>()) : nullptr) {}

  Optional& operator=(Optional other) {
    value_.swap(other.value_);
    return *this;
  }

  bool has_value() const { return value_ != nullptr; }
  explicit operator bool() const { return has_value(); }
  void reset() { value_.reset(); }

  T& value() { return checked(); }
  const T& value() const { return checked(); }

  bool operator==(const Optional& other) const {
    return *this && other ? *value_ == *other.value_ : has_value() == other.has_value();
  }

 private:
  static std::shared_ptr<Value> hold(const Value& value, std::false_type /*is_reference*/) {
    return std::make_shared<Value>(value);
  }
  static std::shared_ptr<Value> hold(Value& value, std::true_type /*is_reference*/) {
    return {std::shared_ptr<void>(), &value};
  }

  Value& checked() const {
    if (!value_) {
      throw BadOptionalAccessException("the Optional has no value");
    }
    return *value_;
  }

  std::shared_ptr<Value> value_;
};

template <class T, class... Arguments>
Optional<T> MakeOptional(Arguments&&... arguments) {
  return T(std::forward<Arguments>(arguments)...);
}

}  // namespace armnn
