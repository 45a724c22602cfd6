#pragma once

#include <memory>

#include <armnn/utility/Assert.hpp>

namespace armnn {

/// These are checked only where assertions are on.
template <class Pointer, class Base>
Pointer PolymorphicDowncast(Base* object) {
  assert(dynamic_cast<Pointer>(object) == object);
  return static_cast<Pointer>(object);
}

template <class Derived, class Base>
Derived* PolymorphicPointerDowncast(Base* object) {
  return PolymorphicDowncast<Derived*>(object);
}

template <class Derived, class Base>
std::shared_ptr<Derived> PolymorphicPointerDowncast(const std::shared_ptr<Base>& object) {
  return {object, PolymorphicDowncast<Derived*>(object.get())};
}

}  // namespace armnn
