// Makes a look-up table of an elementwise function of one 8-bit tensor.

#include "passes/quantization/tables.hpp"

#include "base/elements.hpp"
#include "ops/quantize.hpp"
#include "passes/rewriting/matching.hpp"
#include "passes/rewriting/rewriter.hpp"

namespace ulna {
namespace {

constexpr int64_t table_size = 256;

/// Enough for GELU written out in full. It bounds the recursion and the work for each Quantize.
constexpr int most_nodes = 48;

bool is_scalar_constant(Value value) { return value.count() == 1 && is_static(value); }

/// Whether the value comes from an elementwise node that a table can stand in for.
bool is_tabulated(Value value) {
  const Node* node = value.producer();
  if (node != nullptr && is_any<op::Table>(node->op)) {
    return static_cast<bool>(node->input(1).constant());
  }
  // Integer arithmetic is left alone: it can fail for a value that never occurs.
  return node != nullptr && (is_float(value.dtype()) || value.dtype() == DataType::boolean) &&
         is_any<op::Dequantize, op::Unary, op::Binary, op::Select, op::Cast>(node->op);
}

/// How many of a node's first operands hold elements. A Table's second one is used whole.
size_t elementwise_operands(const Node& node) {
  return is_any<op::Table>(node.op) ? 1 : node.inputs.size();
}

/// Looks for the one 8-bit tensor that a value is a function of.
class SourceFinder {
 public:
  Value find(Value x) { return visit(x) ? source_ : Value(); }

 private:
  bool visit(Value x) {
    if (is_scalar_constant(x)) {
      return true;
    }
    if (!is_tabulated(x)) {
      source_ = source_ ? source_ : x;
      return x == source_ && is_8_bit(x.dtype());
    }
    const Node& node = *x.producer();
    return ++visited_ <= most_nodes &&
           std::all_of(node.inputs.begin(), node.inputs.begin() + elementwise_operands(node),
                       [this](Value operand) { return visit(operand); });
  }

  Value source_;
  int visited_ = 0;
};

/// What x is for each element of `ramp`, which stands for the source.
Value replay(Value x, Value ramp) {
  if (is_scalar_constant(x)) {
    return reshape(folded(x), {});  // A scale may not have a higher rank than the ramp.
  }
  if (!is_tabulated(x)) {
    return ramp;
  }
  const Node& node = *x.producer();
  Values operands = node.inputs;
  for (size_t i = 0; i < elementwise_operands(node); ++i) {
    operands[i] = replay(operands[i], ramp);
  }
  return ulna::apply(node.op, std::move(operands));
}

}  // namespace

Value quantize_by_table(Value x, const WantedEncoding& wanted) {
  const Value source = SourceFinder().find(x);
  if (!source) {
    return {};
  }
  Graph& graph = x.graph();
  Tensor ramp(source.dtype(), {table_size});
  for (int64_t bits = 0; bits < table_size; ++bits) {
    set_integer(ramp, bits, bits);
  }
  const ConstantData reals = replay(x, graph.add_constant(Constant(ramp))).constant().read();

  Tensor table(wanted.output.dtype, {table_size});
  bool is_identity = table.dtype() == source.dtype();
  for (int64_t bits = 0; bits < table_size; ++bits) {
    const int32_t stored = wanted(reals.as<float>()[bits]);
    set_integer(table, bits, stored);
    is_identity = is_identity && stored == integer_at(ramp, bits);
  }
  const Value result =
      is_identity ? source : apply(op::Table{}, {source, graph.add_constant(Constant(table))});
  return reshape(result, x.shape());
}

}  // namespace ulna
