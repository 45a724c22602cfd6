#include <algorithm>
#include <nlohmann/json.hpp>

#include <ulna/ulna.hpp>

#include "commands.hpp"
#include "session.hpp"
#include "support/json.hpp"
#include "using_support.hpp"

namespace ulna::cli {
namespace {

std::vector<std::string> precision_names(const BackendInfo& backend) {
  std::vector<std::string> names;
  names.reserve(backend.precisions.size());
  for (const Precision precision : backend.precisions) {
    names.emplace_back(precision_name(precision));
  }
  return names;
}

void print_backend(const BackendInfo& backend) {
  print(format("{}: {}", backend.name, backend.device));
  print(format("  instruction set  {}", backend.instruction_set));
  print(format("  precisions       {}", join(precision_names(backend))));
  print(format("  memory           {}", bytes_text(backend.memory_bytes)));
  print(format("  alignment        {} bytes", backend.alignment));
  for (size_t i = 0; i < backend.device_choices.size(); ++i) {
    print(format("  --device {:<8}{}", i, backend.device_choices[i]));
  }
}

Json to_json(const BackendInfo& backend) {
  return {{"name", backend.name},
          {"device", backend.device},
          {"instruction_set", backend.instruction_set},
          {"precisions", precision_names(backend)},
          {"memory_bytes", backend.memory_bytes},
          {"alignment", backend.alignment},
          {"device_choices", backend.device_choices}};
}

}  // namespace

void devices(const RuntimeOptions& options, bool json) {
  // All that a runtime has to say while it starts its backends is why one is missing.
  const Runtime runtime = start_runtime(options, note);
  const std::vector<BackendInfo>& backends = runtime.device_spec().supported_backends();
  if (!json) {
    std::for_each(backends.begin(), backends.end(), print_backend);
    return;
  }
  Json list = Json::array();
  for (const BackendInfo& backend : backends) {
    list.push_back(to_json(backend));
  }
  print_json({{"backends", list}});
}

}  // namespace ulna::cli
