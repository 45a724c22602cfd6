#include "formats/onnx/table.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "base/error.hpp"
#include "formats/onnx/operators.hpp"

namespace ulna::onnx {
namespace {

constexpr std::array families{
    activation_operators,
    attention_operators,
    control_flow_operators,
    convolution_operators,
    detection_operators,
    elementwise_operators,
    generator_operators,
    group_query_attention_operators,
    indexing_operators,
    matrix_operators,
    microsoft_attention_operators,
    microsoft_fused_operators,
    microsoft_quantized_operators,
    microsoft_transformer_operators,
    microsoft_weights_operators,
    movement_operators,
    normalization_operators,
    pooling_operators,
    quantization_operators,
    random_operators,
    recurrent_operators,
    reduction_operators,
    resize_operators,
    sampling_operators,
    sequence_operators,
    shape_operators,
    signal_operators,
    text_operators,
};

Names words(std::string_view text, char separator) {
  Names parts;
  while (!text.empty()) {
    const size_t length = std::min(text.find(separator), text.size());
    parts.push_back(text.substr(0, length));
    text.remove_prefix(std::min(length + 1, text.size()));
  }
  return parts;
}

std::string check_value(const Attribute& attribute, const Names& accepted) {
  std::vector<std::string> values(attribute.value->texts.begin(), attribute.value->texts.end());
  for (const int64_t value : attribute.value->integers) {
    values.push_back(std::to_string(value));
  }
  for (const double value : attribute.value->reals) {
    values.push_back(format("{}", static_cast<float>(value)));
  }
  for (const std::string& value : values) {
    if (std::find(accepted.begin(), accepted.end(), value) == accepted.end()) {
      return format("the attribute {} = '{}' is not supported (accepted: {})", attribute.name,
                    value, join(accepted));
    }
  }
  return {};
}

std::string check_attribute(const Attribute& attribute, std::string_view honoured) {
  Names names;
  for (const std::string_view rule : words(honoured, ' ')) {
    const Names sides = words(rule, '=');
    if (sides[0] != attribute.name) {
      names.push_back(sides[0]);
    } else if (attribute.value->tensor) {
      return attribute.value->tensor->refusal;
    } else {
      return sides.size() == 1 ? "" : check_value(attribute, words(sides[1], '|'));
    }
  }
  return format("the attribute '{}' is not supported (accepted: {})", attribute.name,
                names.empty() ? "none" : join(names));
}

}  // namespace

const Operator* find_operator(std::string_view name) {
  for (const auto family : families) {
    for (const Operator& entry : family()) {
      if (entry.name == name) {
        return &entry;
      }
    }
  }
  return nullptr;
}

std::string find_refusal(const Operator& entry, const BoundNode& node) {
  if (node.opset < entry.oldest_opset) {
    return format("its form in opset {} is not supported; that of opset {} and later is",
                  node.opset, entry.oldest_opset);
  }
  std::string reasons;
  std::set<std::string_view> names;
  for (const Attribute& attribute : node.attributes) {
    const std::string reason = names.insert(attribute.name).second
                                   ? check_attribute(attribute, entry.attributes)
                                   : format("the attribute '{}' is given twice", attribute.name);
    reasons += reasons.empty() || reason.empty() ? reason : "; " + reason;
  }
  return reasons;
}

std::vector<std::pair<std::string_view, std::string_view>> supported_operators() {
  std::vector<std::pair<std::string_view, std::string_view>> all;
  for (const auto family : families) {
    for (const Operator& entry : family()) {
      all.emplace_back(entry.name, entry.limits);
    }
  }
  std::sort(all.begin(), all.end());
  return all;
}

}  // namespace ulna::onnx
