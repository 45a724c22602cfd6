#include "hosts/litert/settings.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "support/text.hpp"

namespace ulna::litert {
namespace {

/// Arm NN's keys for what Ulna always does, or does in its own way, and for the details of reports.
constexpr std::string_view keys_without_meaning[] = {
    "allow-expanded-dims",
    "cached-network-filepath",
    "counter-capture-period",
    "enable-fast-math",
    "file-only-external-profiling",
    "gpu-mlgo-tuning-file",
    "gpu-tuning-file",
    "incoming-capture-file",
    "infer-output-shape",
    "internal-profiling-detail",
    "memory-import",
    "outgoing-capture-file",
    "profiling-file-format",
    "save-cached-network",
};

/// Arm NN's keys for reports that are not made here.
constexpr std::string_view keys_of_reports[] = {
    "debug-data",           "enable-external-profiling",    "enable-internal-profiling",
    "gpu-enable-profiling", "gpu-kernel-profiling-enabled", "timeline-profiling",
};

struct BackendName {
  std::string_view in_arm_nn;
  std::string_view in_ulna;
};
constexpr BackendName backend_names[] = {
    {"CpuAcc", "cpu"}, {"CpuRef", "reference"}, {"GpuAcc", "opencl"}};

bool is_among(std::span<const std::string_view> words, std::string_view word) {
  return std::ranges::find(words, word) != words.end();
}

struct Option {
  std::string_view key;
  std::string_view value;

  [[noreturn]] void refuse(std::string_view accepted) const {
    throw Error(ErrorKind::invalid_option,
                support::format("the option '{}' is '{}'; it takes {}", key, value, accepted));
  }

  /// Where the value is among these, in either case.
  size_t choice(const std::vector<std::string>& words) const {
    const auto same_letter = [](unsigned char a, char b) { return std::tolower(a) == b; };
    for (size_t i = 0; i < words.size(); ++i) {
      if (std::ranges::equal(value, words[i], same_letter)) {
        return i;
      }
    }
    refuse(support::join(words));
  }

  bool flag() const { return choice({"false", "true", "0", "1"}) % 2 == 1; }

  int count() const {
    int number = 0;
    const char* end = value.data() + value.size();
    const auto [stop, error] = std::from_chars(value.data(), end, number);
    if (error != std::errc() || stop != end || number < 0) {
      refuse("a whole number from 0 up");
    }
    return number;
  }
};

void set_log(Settings& settings, const Option& option) {
  enum Severity : size_t { trace, debug, info, warning };
  const size_t least = option.choice({"trace", "debug", "info", "warning", "error", "fatal"});
  settings.runtime.log = [least](LogLevel level, std::string_view message) {
    if ((level == LogLevel::info ? info : warning) >= least) {
      support::note(message);
    }
  };
}

void set_backends(Settings& settings, const Option& option, bool has_plugins) {
  settings.session.backends.clear();
  for (const std::string_view item : support::split(option.value, ',')) {
    const std::string_view name = support::trim(item);
    const auto* known = std::ranges::find_if(backend_names, [&](const BackendName& names) {
      return name == names.in_arm_nn || name == names.in_ulna;
    });
    const bool is_built_in = known != std::end(backend_names);
    if (!is_built_in && !has_plugins) {
      option.refuse("a list of cpu, opencl and reference, or of CpuAcc, GpuAcc and CpuRef");
    }
    settings.session.backends.emplace_back(is_built_in ? known->in_ulna : name);
    if (is_built_in && name == known->in_arm_nn && !settings.threads) {
      settings.threads = 0;  // Arm NN takes them all, whatever the interpreter has.
    }
  }
}

}  // namespace

Settings read_settings(const std::map<std::string, std::string>& options) {
  Settings settings;
  const auto severity = options.find("logging-severity");
  set_log(settings, severity != options.end() ? Option{severity->first, severity->second}
                                              : Option{"", "warning"});
  for (const auto& [key, value] : options) {
    const Option option{key, value};
    if (key == "backends") {
      set_backends(settings, option, options.contains("dynamic-backends-path"));
    } else if (key == "number-of-threads") {
      settings.threads = option.count();
    } else if (key == "reduce-fp32-to-fp16") {
      settings.session.precision = option.flag() ? Precision::fp16 : Precision::fp32;
    } else if (key == "gpu-tuning-level") {
      settings.session.tune = option.count() > 0;
    } else if (key == "dynamic-backends-path") {
      settings.runtime.plugins = {value};
    } else if (key == "disable-tflite-runtime-fallback") {
      settings.leaves_nodes = !option.flag();
    } else if (key == "serialize-to-dot") {
      settings.dot_path = value;
    } else if (key == "opencl-device") {
      settings.runtime.opencl_device = value;
    } else if (key == "cache-dir") {
      settings.session.cache_dir = value;
    } else if (is_among(keys_of_reports, key)) {
      if (option.flag()) {
        settings.log(LogLevel::warning,
                     support::format("the delegate makes no report for '{}'; the command `ulna` "
                                     "can profile a model and show its layers' results",
                                     key));
      }
    } else if (key != "logging-severity" && !is_among(keys_without_meaning, key)) {
      throw Error(ErrorKind::invalid_option, support::format("there is no option '{}'", key));
    }
  }
  return settings;
}

}  // namespace ulna::litert
