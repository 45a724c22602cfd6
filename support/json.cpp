#include "support/json.hpp"

#include <cstdio>
#include <nlohmann/json.hpp>

#include "support/progress.hpp"
#include "support/text.hpp"

namespace ulna::support {
namespace {

std::string serialize(const Json& value) {
  return value.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

/// JSON lets U+007F to U+009F stand as they are, but a terminal takes them for commands.
std::string escape_controls(std::string_view json) {
  std::string escaped;
  for (size_t i = 0; i < json.size(); ++i) {
    const bool is_c1 = json[i] == '\xc2' && static_cast<unsigned char>(json[i + 1]) < 0xa0;
    if (is_c1 || json[i] == '\x7f') {
      i += is_c1 ? 1 : 0;
      escaped += support::format("\\u{:04x}", static_cast<unsigned char>(json[i]));
    } else {
      escaped += json[i];
    }
  }
  return escaped;
}

}  // namespace

void print_json(const Json& report) {
  hide_progress();
  std::puts(escape_controls(serialize(report)).c_str());
}

Json tensor_json(std::string_view name, const TensorView& tensor) {
  const std::vector<int64_t> dims(tensor.shape.begin(), tensor.shape.end());
  return {{"name", name}, {"dtype", to_string(tensor.dtype)}, {"shape", dims}};
}

std::string to_valid_utf8(std::string_view text) {
  return Json::parse(serialize(text)).get<std::string>();
}

}  // namespace ulna::support
