// What the opaque types of <ulna/ulna.h> hold.

#pragma once

#include <cstring>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include <ulna/runtime.hpp>

#include "guard.hpp"
#include "tensors.hpp"

namespace ulna::c {

/// Each handle begins with one, since to another language all handles are just pointers.
enum class Tag : uint32_t {
  runtime_options = 0x756C6E00,  // "uln", so that other memory is unlikely to pass for a handle.
  runtime,
  model_options,
  model,
  session_options,
  session,
  cancellation,
  profile,
  run_options,
  results,
};

template <Tag Own>
struct Handle {
  static constexpr Tag own_tag = Own;
  Tag tag = Own;
};

template <class T>
bool has_own_tag(const T* handle) {
  return std::memcmp(static_cast<const void*>(handle), &T::own_tag, sizeof(Tag)) == 0;
}

template <class T>
T& checked(T* handle, const char* argument) {
  if (!has_own_tag(not_null(handle, argument))) {
    refuse(argument, "is not a handle of that kind");
  }
  return *handle;
}

/// The C++ struct in a handle of options.
template <class T>
auto& settings(T* options) {
  return checked(options, "options").value;
}

template <class T>
auto settings_or_defaults(const T* options) {
  return options != nullptr ? settings(options) : decltype(options->value)();
}

/// For handles that are made from nothing.
template <class T>
UlnaError* create(T** handle, const char* argument) {
  return give(handle, argument, [] { return new T(); });
}

template <class T>
void destroy(T* handle) {
  if (handle != nullptr && has_own_tag(handle)) {
    delete handle;
  }
}

/// Shared by a session and its results, either of which may be freed first.
using Names = std::shared_ptr<const std::vector<std::string>>;

inline Names names_of(const std::vector<TensorInfo>& infos) {
  const auto names = std::make_shared<std::vector<std::string>>();
  for (const TensorInfo& info : infos) {
    names->push_back(info.name);
  }
  return names;
}

}  // namespace ulna::c

struct UlnaRuntimeOptions : ulna::c::Handle<ulna::c::Tag::runtime_options> {
  ulna::RuntimeOptions value;
};

struct UlnaRuntime : ulna::c::Handle<ulna::c::Tag::runtime> {
  ulna::Runtime value;
  /// Filled when first asked for, since that loads drivers.
  mutable std::vector<UlnaBackendInfo> backends{};
  mutable std::mutex backends_mutex{};
};

struct UlnaModelOptions : ulna::c::Handle<ulna::c::Tag::model_options> {
  ulna::ModelOptions value;
};

struct UlnaModel : ulna::c::Handle<ulna::c::Tag::model> {
  ulna::Model value;
  /// They point into `value`.
  std::vector<UlnaTensorInfo> inputs = ulna::c::infos_for_c(value.inputs());
  std::vector<UlnaTensorInfo> outputs = ulna::c::infos_for_c(value.outputs());
};

struct UlnaSessionOptions : ulna::c::Handle<ulna::c::Tag::session_options> {
  ulna::SessionOptions value;
};

struct UlnaSession : ulna::c::Handle<ulna::c::Tag::session> {
  ulna::Session value;
  /// They point into `value`.
  std::vector<UlnaTensorInfo> outputs = ulna::c::infos_for_c(value.outputs());
  ulna::c::Names output_names = ulna::c::names_of(value.outputs());
};

struct UlnaCancellation : ulna::c::Handle<ulna::c::Tag::cancellation> {
  std::stop_source value;
};

struct UlnaProfile : ulna::c::Handle<ulna::c::Tag::profile> {
  std::shared_ptr<ulna::Profile> value = std::make_shared<ulna::Profile>();
  /// What was last handed out.
  UlnaProfileEvent event{};
  std::string trace;
};

struct UlnaRunOptions : ulna::c::Handle<ulna::c::Tag::run_options> {
  ulna::RunOptions value;
  /// Keeps `value.profile` alive.
  std::shared_ptr<ulna::Profile> profile;
};

struct UlnaResults : ulna::c::Handle<ulna::c::Tag::results> {
  std::vector<ulna::Tensor> tensors;
  ulna::c::Names names;
};
