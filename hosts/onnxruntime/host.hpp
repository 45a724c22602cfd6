#pragma once

#include <memory>
#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

#include <ulna/error.hpp>

#include "hosts/onnxruntime/abi.hpp"

namespace ulna::ort {

/// The running ONNX Runtime. Its statuses become Errors on the way in, and the reverse on the way
/// out. Copies are cheap.
class Host {
 public:
  /// For any version, but `guard` is all that works with one that is older than `api_version`.
  explicit Host(const OrtApiBase& base);

  /// Whether its version is 1.minor.patch or later.
  bool is_at_least(uint32_t minor, uint32_t patch = 0) const {
    return minor_ > minor || (minor_ == minor && patch_ >= patch);
  }

  /// The function itself, for one that gives no status.
  template <class Signature>
  Signature* operator[](Function<Signature> function) const {
    return function.in(api_);
  }

  template <class... Parameters>
  void call(Call<Parameters...> function, std::type_identity_t<Parameters>... arguments) const {
    throw_if_failed(function.in(api_)(arguments...));
  }
  template <class... Parameters>
  void call(EpCall<Parameters...> function, std::type_identity_t<Parameters>... arguments) const {
    throw_if_failed(function.in(GetEpApi.in(api_)())(arguments...));
  }

  /// Calls a function whose last parameter receives its result, and returns that.
  template <class... Parameters, class... Arguments>
  auto get(Call<Parameters...> function, Arguments... arguments) const {
    using Last = std::tuple_element_t<sizeof...(Arguments), std::tuple<Parameters...>>;
    std::remove_pointer_t<Last> result{};
    call(function, arguments..., &result);
    return result;
  }

  /// The host gives a list through two functions: one counts, and one fills.
  template <class Owner, class Item>
  std::vector<Item> list(Call<Owner, size_t*> count, Call<Owner, Item*, size_t> fill,
                         std::type_identity_t<Owner> owner) const {
    std::vector<Item> items(get(count, owner));
    if (!items.empty()) {
      call(fill, owner, items.data(), items.size());
    }
    return items;
  }

  template <class Object>
  using Owned = std::unique_ptr<Object, void (*)(Object*)>;

  template <class Object>
  Owned<Object> own(Object* object, Function<void(Object*)> release) const {
    return {object, release.in(api_)};
  }

  /// Runs what the host has called for. No exception may reach the host, so it gets a status.
  template <class Action>
  OrtStatus* guard(const Action& action) const noexcept {
    try {
      action();
      return nullptr;
    } catch (...) {
      return status_of_exception();
    }
  }

  void log(const OrtLogger* logger, OrtLoggingLevel level, const std::string& message) const;

 private:
  void throw_if_failed(OrtStatus* status) const;
  OrtStatus* status_of_exception() const noexcept;

  uint32_t minor_ = 1;
  uint32_t patch_ = 0;
  const OrtApi* api_ = nullptr;
};

}  // namespace ulna::ort
