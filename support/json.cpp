#include "support/json.hpp"

#include <cstdio>
#include <nlohmann/json.hpp>

#include "support/progress.hpp"

namespace ulna::support {
namespace {

std::string serialize(const Json& value) {
  return value.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

}  // namespace

void print_json(const Json& report) {
  hide_progress();
  std::puts(serialize(report).c_str());
}

Json tensor_json(std::string_view name, const TensorView& tensor) {
  const std::vector<int64_t> dims(tensor.shape.begin(), tensor.shape.end());
  return {{"name", name}, {"dtype", to_string(tensor.dtype)}, {"shape", dims}};
}

std::string to_valid_utf8(std::string_view text) {
  return Json::parse(serialize(text)).get<std::string>();
}

}  // namespace ulna::support
