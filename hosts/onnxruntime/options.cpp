#include "hosts/onnxruntime/options.hpp"

#include <charconv>
#include <string_view>

namespace ulna::ort {
namespace {

/// The host keeps a provider's options among the session's, under its name in lower case.
constexpr std::string_view option_prefix = "ep.ulnaexecutionprovider.";

struct Option {
  std::string key;
  std::string value;

  [[noreturn]] void refuse(const std::string& accepted) const {
    throw Error(ErrorKind::invalid_option, key + " must be " + accepted + ", not '" + value + "'");
  }

  int integer() const {
    int number = 0;
    const char* end = value.data() + value.size();
    if (const auto [stop, error] = std::from_chars(value.data(), end, number);
        error != std::errc() || stop != end) {
      refuse("a whole number");
    }
    return number;
  }

  /// Python turns True into "True".
  bool flag() const {
    const bool is_on = value == "1" || value == "true" || value == "True";
    if (!is_on && value != "0" && value != "false" && value != "False") {
      refuse("true or false");
    }
    return is_on;
  }

  Precision precision() const {
    if (value == "bf16") {
      return Precision::bf16;
    }
    if (value != "fp32" && value != "fp16") {
      refuse("fp32, fp16 or bf16");
    }
    return value == "fp16" ? Precision::fp16 : Precision::fp32;
  }

  std::vector<std::string> names() const {
    std::vector<std::string> names(1);
    for (const char letter : value) {
      if (letter == ',') {
        names.emplace_back();
      } else if (letter != ' ') {
        names.back() += letter;
      }
    }
    return names;
  }
};

void apply(const Option& option, ProviderOptions& options) {
  if (option.key == "backends") {
    options.session.backends = option.names();
  } else if (option.key == "threads") {
    options.session.threads = option.integer();
  } else if (option.key == "precision") {
    options.session.precision = option.precision();
  } else if (option.key == "device") {
    options.opencl_device = option.value;
  } else if (option.key == "cache_dir") {
    options.session.cache_dir = option.value;
  } else if (option.key == "tune") {
    options.session.tune = option.flag();
  } else {
    throw Error(ErrorKind::invalid_option,
                "Ulna has no option '" + option.key +
                    "'; it has backends, threads, precision, device, cache_dir and tune");
  }
}

}  // namespace

ProviderOptions read_options(const Host& host, const OrtSessionOptions* session_options) {
  const auto entries =
      host.own(host.get(GetSessionOptionsConfigEntries, session_options), ReleaseKeyValuePairs);
  const char* const* keys = nullptr;
  const char* const* values = nullptr;
  size_t count = 0;
  host[GetKeyValuePairs](entries.get(), &keys, &values, &count);

  ProviderOptions options;
  for (size_t i = 0; i < count; ++i) {
    if (const std::string_view key = keys[i]; key.starts_with(option_prefix)) {
      apply({std::string(key.substr(option_prefix.size())), values[i]}, options);
    }
  }
  return options;
}

}  // namespace ulna::ort
