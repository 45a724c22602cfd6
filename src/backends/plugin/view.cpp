#include "backends/plugin/view.hpp"

namespace ulna::plugin {
namespace {

static_assert(static_cast<int>(DataType::boolean) == ULNA_BOOL &&
              static_cast<int>(DataType::float64) == ULNA_FLOAT64);

}  // namespace

bool is_shown(const Node& node) {
  using enum OpId;
  switch (node.op.id()) {
    case binary:
    case cast:
    case concat:
    case conv:
    case dequantize:
    case integer_add:
    case integer_conv:
    case integer_matmul:
    case integer_pool:
    case matmul:
    case normalize:
    case pad:
    case pool:
    case quantize:
    case reduce:
    case reshape:
    case softmax:
    case strided_copy:
    case table:
    case unary:
      // Their names, operands and attributes are a promise to plug-ins. If one of these ops
      // changes, it must be translated back here.
      return true;
    case append:
    case arg_reduce:
    case attention:
    case bitcast:
    case bounded_attention:
    case conv_transpose:
    case custom:
    case dequantize_blocks:
    case determinant:
    case dynamic_encoding:
    case fft:
    case gather:
    case gather_nd:
    case integer_multiply:
    case integer_reduce:
    case integer_resize:
    case integer_softmax:
    case linear_attention:
    case non_max_suppression:
    case nonzero:
    case precompiled:
    case random:
    case recurrent:
    case resize:
    case roi_align:
    case scan:
    case scatter:
    case select:
    case top_k:
    case unique:
      break;
  }
  return false;
}

class View::AttributeList final : public Attributes {
 public:
  explicit AttributeList(View& view) : items(view.attribute_lists_.emplace_back()), view_(view) {}

  std::vector<UlnaAttribute>& items;

 private:
  void text(std::string_view name, std::string_view value) override {
    items.push_back({view_.keep(name), view_.keep(value), nullptr, 0});
  }
  void real(std::string_view name, double value) override { numbers(name, {value}); }
  void integer(std::string_view name, int64_t value) override {
    numbers(name, {static_cast<double>(value)});
  }
  void list(std::string_view name, const Dims& values) override {
    numbers(name, std::vector<double>(values.begin(), values.end()));
  }

  void numbers(std::string_view name, std::vector<double> values) {
    const std::vector<double>& kept = view_.number_lists_.emplace_back(std::move(values));
    items.push_back({view_.keep(name), nullptr, kept.data(), kept.size()});
  }

  View& view_;
};

View::View(const Subgraph& subgraph, const Boundary& boundary) : readers_(subgraph.readers) {
  for (const Node* node : subgraph.nodes) {
    AttributeList attributes(*this);
    node->op.attributes(attributes);
    nodes_.push_back({.op = keep(node->op.name()),
                      .layer = keep(node->layer.name),
                      .inputs = keep(node->inputs),
                      .input_count = node->inputs.size(),
                      .outputs = keep(node->outputs),
                      .output_count = node->outputs.size(),
                      .attributes = attributes.items.data(),
                      .attribute_count = attributes.items.size()});
  }
  root_ = {.version = ULNA_PLUGIN_VERSION,
           .tensors = tensors_.data(),
           .tensor_count = tensors_.size(),
           .nodes = nodes_.data(),
           .node_count = nodes_.size(),
           .inputs = keep(boundary.inputs),
           .input_count = boundary.inputs.size(),
           .outputs = keep(boundary.outputs),
           .output_count = boundary.outputs.size(),
           .constant_data = constant_data,
           .host = this};
}

const void* View::constant_data(const UlnaSubgraph* subgraph, int32_t tensor) noexcept {
  View& view = *static_cast<View*>(subgraph->host);
  try {
    const Constant& constant = view.values_.at(tensor).constant();
    if (constant && !view.constants_.contains(tensor)) {
      view.constants_.emplace(tensor, constant.read());
    }
    return constant ? view.constants_[tensor].data : nullptr;
  } catch (const std::exception&) {
    // The next backend meets the same fault, and reports it.
    return nullptr;
  }
}

const char* View::keep(std::string_view text) { return texts_.emplace_back(text).c_str(); }

const int32_t* View::keep(const Values& values) {
  std::vector<int32_t>& list = index_lists_.emplace_back();
  for (const Value value : values) {
    list.push_back(value ? index_of(value) : -1);
  }
  return list.data();
}

int32_t View::index_of(Value value) {
  const auto [entry, is_new] = indices_.emplace(value.id(), tensors_.size());
  if (is_new) {
    values_.push_back(value);
    tensors_.push_back({.dtype = static_cast<int32_t>(value.dtype()),
                        .rank = value.rank(),
                        .shape = value.shape().begin(),
                        .is_constant = value.constant() ? 1 : 0,
                        .reader_count = readers_[value.id()]});
  }
  return entry->second;
}

}  // namespace ulna::plugin
