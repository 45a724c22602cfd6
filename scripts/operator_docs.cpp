// Prints docs/operators.md from the readers' operator tables.

#include <cstdio>
#include <string>

#include "base/error.hpp"
#include "formats/onnx/operators.hpp"
#include "formats/tflite/operators.hpp"

namespace {

constexpr std::string_view introduction = R"(# Operators

The operators that Ulna reads, with the limits of each. A model that needs anything else is refused
with a list of the layers at fault.

This page is generated from the readers' tables by
`cmake --build --preset dev --target operator_docs`.
)";

using Operators = std::vector<std::pair<std::string_view, std::string_view>>;

std::string section(std::string_view format_name, Operators operators) {
  // "A+B" is the reader's short cut for two operators in a row, and no operator itself.
  std::erase_if(operators, [](const auto& row) { return row.first.find('+') != row.first.npos; });
  std::string text = ulna::format("\n## {}\n\n{} operators.\n\n| Operator | Limits |\n|---|---|\n",
                                  format_name, operators.size());
  for (const auto& [name, limits] : operators) {
    text += ulna::format("| `{}` | {} |\n", name, limits);
  }
  return text;
}

}  // namespace

int main() {
  std::string page(introduction);
  page += section("TFLite", ulna::tflite::supported_operators());
  page += section("ONNX", ulna::onnx::supported_operators());
  std::fputs(page.c_str(), stdout);
}
