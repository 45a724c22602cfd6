#include "backends/plugin/library.hpp"

#include <algorithm>
#include <cctype>

#include "base/allocation.hpp"
#include "base/error.hpp"

namespace ulna::plugin {
namespace {

template <class... Args>
[[noreturn]] void refuse(detail::FormatString<Args...> pattern, const Args&... args) {
  fail(ErrorKind::device, pattern, args...);
}

std::string text_or_empty(const char* text) { return text != nullptr ? text : ""; }

bool is_valid_name(std::string_view name) {
  return !name.empty() && std::all_of(name.begin(), name.end(), [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-';
  });
}

void check_table(const UlnaPlugin* table) {
  if (table == nullptr) {
    refuse("it does not work with version {} of the interface", ULNA_PLUGIN_VERSION);
  }
  if (table->version != ULNA_PLUGIN_VERSION) {
    refuse("it is made for version {} of the interface, and this release has version {}",
           table->version, ULNA_PLUGIN_VERSION);
  }
  if (const std::string name = text_or_empty(table->name); !is_valid_name(name)) {
    refuse("its name '{}' is not made of letters, digits, '_' and '-'", name);
  }
  const std::pair<const char*, bool> functions[] = {
      {"start", table->start != nullptr},
      {"stop", table->stop != nullptr},
      {"claim", table->claim != nullptr},
      {"compile", table->compile != nullptr},
      {"run", table->run != nullptr},
      {"release", table->release != nullptr || table->acquire == nullptr},
  };
  for (const auto& [name, is_there] : functions) {
    if (!is_there) {
      refuse("its table lacks the function {}", name);
    }
  }
}

}  // namespace

Library::Library(const std::string& path) : library_(path) {
  if (!library_) {
    refuse("{}", library_.failure());
  }
  const auto entry = reinterpret_cast<decltype(&ulna_plugin)>(library_.find("ulna_plugin"));
  if (entry == nullptr) {
    refuse("it does not export the symbol ulna_plugin");
  }
  functions_ = entry(ULNA_PLUGIN_VERSION);
  check_table(functions_);
}

Library::~Library() {
  if (is_started_) {
    functions_->stop(state_);
  }
}

BackendInfo Library::start() {
  UlnaDevice device{};
  check(functions_->start(&state_, &device));
  is_started_ = true;
  return {.name = functions_->name,
          .device = text_or_empty(device.name),
          .instruction_set = text_or_empty(device.instruction_set),
          .precisions = {Precision::fp32},
          .memory_bytes = device.memory_bytes,
          .alignment = device.alignment != 0 ? device.alignment : default_alignment};
}

void check(const char* failure) {
  if (failure != nullptr) {
    refuse("{}", failure);
  }
}

}  // namespace ulna::plugin
