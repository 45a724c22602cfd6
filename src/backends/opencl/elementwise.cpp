#include "backends/opencl/elementwise.hpp"

#include "builder/builder.hpp"
#include "ops/quantize.hpp"

// The formulas of the elementwise ops, in OpenCL C. Those that are more than an operator or a
// built-in function are in kernels/formulas.cl.

namespace ulna::opencl {
namespace {

using Formula = std::optional<std::string>;

/// Integers wrap round, which is defined only for unsigned ones.
std::string wrapping(DataType dtype, std::string_view a, char sign, std::string_view b) {
  return format("({0}){1} {2} ({0}){3}", size_of(dtype) == 8 ? "ulong" : "uint", a, sign, b);
}

std::string float_unary(const op::Unary& op, const std::string& x, Epilogue& epilogue) {
  using enum op::UnaryKind;
  switch (op.kind) {
    case clamp:
    case hard_sigmoid: {
      const std::string alpha = epilogue.real(op.alpha);
      return format("op_{}({}, {}, {})", op.kind, x, alpha, epilogue.real(op.beta));
    }
    case leaky_relu:
    case elu:
      return format("op_{}({}, {})", op.kind, x, epilogue.real(op.alpha));
    case abs:
    case negate:
    case sign:
    case round:
    case reciprocal:
    case is_nan:
    case softplus:
    case sigmoid:
    case silu:
    case hard_swish:
    case gelu:
    case gelu_tanh:
      return format("op_{}({})", op.kind, x);
    default:
      return format("{}({})", op.kind, x);
  }
}

Formula integer_unary(const op::Unary& op, DataType dtype, const std::string& x,
                      Epilogue& epilogue) {
  using enum op::UnaryKind;
  switch (op.kind) {
    case abs:
      return format("abs({})", x);
    case negate:
      return wrapping(dtype, "0", '-', x);
    case sign:
      return format("({0} > 0) - ({0} < 0)", x);
    case logical_not:
      return format("{} == 0", x);
    case bitwise_not:
      return format("~{}", x);
    case clamp: {
      if (size_of(dtype) > 2) {
        return std::nullopt;  // A float does not hold these.
      }
      const std::string low = epilogue.real(op.alpha);
      return format("convert_{}_sat(bounded({}, {}, {}))", type_name(dtype), x, low,
                    epilogue.real(op.beta));
    }
    default:
      return x;
  }
}

Formula binary_formula(op::BinaryKind kind, DataType dtype, const std::string& a,
                       const std::string& b) {
  const auto infix = [&](std::string_view sign) { return format("{} {} {}", a, sign, b); };
  const auto arithmetic = [&](char sign) {
    return is_float(dtype) ? infix({&sign, 1}) : wrapping(dtype, a, sign, b);
  };
  using enum op::BinaryKind;
  switch (kind) {
    case add:
      return arithmetic('+');
    case subtract:
      return arithmetic('-');
    case multiply:
      return arithmetic('*');
    case prelu:
      return format("{0} < 0 ? {1} : {0}", a, arithmetic('*'));
    case minimum:
      return format("SMALLER({}, {})", a, b);
    case maximum:
      return format("LARGER({}, {})", a, b);
    case bitwise_and:
      return infix("&");
    case bitwise_or:
      return infix("|");
    case bitwise_xor:
      return infix("^");
    case equal:
      return infix("==");
    case not_equal:
      return infix("!=");
    case less:
      return infix("<");
    case less_equal:
      return infix("<=");
    default:
      // Integer division has to report a zero divisor.
      return is_float(dtype) ? Formula(format("op_{}({}, {})", kind, a, b)) : std::nullopt;
  }
}

std::string cast_formula(DataType from, DataType to, const std::string& x) {
  if (to == DataType::boolean) {
    return format("{} != 0", x);
  }
  if (is_float(from) && !is_float(to)) {
    return format("isnan({0}) ? 0 : convert_{1}_sat({0})", x, type_name(to));
  }
  return x;
}

/// `in` has an expression for each operand. The integer ops' results are still to be requantised.
Formula formula_for(const Node& node, std::span<const std::string> in, Epilogue& epilogue) {
  const DataType dtype = node.input(0).dtype();
  const auto centred = [&](size_t slot, int32_t zero) {
    return format("({} - {})", in[slot], epilogue.integer(zero));
  };
  if (const auto* unary = node.op.as<op::Unary>()) {
    return is_float(dtype) ? float_unary(*unary, in[0], epilogue)
                           : integer_unary(*unary, dtype, in[0], epilogue);
  }
  if (const auto* binary = node.op.as<op::Binary>()) {
    return binary_formula(binary->kind, dtype, in[0], in[1]);
  }
  if (node.op.as<op::Select>()) {
    return format("{} ? {} : {}", in[0], in[1], in[2]);
  }
  if (node.op.as<op::Quantize>()) {
    const DataType stored = node.output().dtype();
    return size_of(stored) > 2 ? std::nullopt
                               : Formula(format("convert_{}_sat(quantize({}, {}, {}))",
                                                type_name(stored), in[0], in[1], in[2]));
  }
  if (node.op.as<op::Dequantize>()) {
    return format("(float)(({}){} - {}) * {}", size_of(dtype) > 2 ? "long" : "int", in[0], in[2],
                  in[1]);
  }
  if (const auto* sum = node.op.as<op::IntegerAdd>()) {
    const std::string a = centred(0, sum->a_zero);
    const std::string b = centred(1, sum->b_zero);
    const std::string a_multiplier = epilogue.real(sum->a_multiplier);
    return format("(float){} * {} + (float){} * {}", a, a_multiplier, b,
                  epilogue.real(sum->b_multiplier));
  }
  if (const auto* product = node.op.as<op::IntegerMultiply>()) {
    const std::string a = centred(0, product->a_zero);
    const std::string b = centred(1, product->b_zero);
    return format("(float)((long){} * {}) * {}", a, b, epilogue.real(product->multiplier));
  }
  return cast_formula(dtype, node.output().dtype(), in[0]);
}

/// A constant scalar goes in as an argument, which spares it a buffer.
std::string expression_for(Value input, const Shape& result, Epilogue& epilogue,
                           FunctionRef<Operand(Value)> operand_of) {
  if (std::string held = epilogue.held(input.id()); !held.empty()) {
    return held;
  }
  const DataType dtype = input.dtype();
  const std::optional<double> scalar = constant_scalar(input);
  if (scalar && is_float(dtype)) {
    return epilogue.real(static_cast<float>(*scalar));
  }
  if (scalar && size_of(dtype) <= 2) {
    return format("({}){}", type_name(dtype), epilogue.integer(static_cast<int64_t>(*scalar)));
  }
  return epilogue.element(operand_of(input), input.shape(), result);
}

}  // namespace

bool is_elementwise(const Node& node) {
  const Op& op = node.op;
  return op.as<op::Unary>() || op.as<op::Binary>() || op.as<op::Select>() || op.as<op::Cast>() ||
         op.as<op::Reshape>() || op.as<op::Quantize>() || op.as<op::Dequantize>() ||
         op.as<op::Table>() || op.as<op::IntegerAdd>() || op.as<op::IntegerMultiply>();
}

bool has_formula(const Node& node) {
  Epilogue unused(DataType::float32, 1);
  const std::string operands[] = {"a", "b", "c"};
  return formula_for(node, operands, unused).has_value();
}

std::string formula_of(const Node& node, std::span<const std::string> in, Epilogue& epilogue) {
  const std::string formula = formula_for(node, in, epilogue).value_or("");
  const bool rounds = node.output().dtype() == DataType::float16;
  return rounds ? format("round_to_half({})", formula) : formula;
}

void append_node(Epilogue& epilogue, const Node& node, Value flowing,
                 FunctionRef<Operand(Value)> operand_of) {
  const bool is_table = node.op.as<op::Table>() != nullptr;
  const bool is_reshape = node.op.as<op::Reshape>() != nullptr;
  const Value result = node.output();
  std::vector<std::string> in;
  for (const Value input : std::span(node.inputs).first(is_table ? 1 : node.inputs.size())) {
    const Shape& over = is_reshape ? input.shape() : result.shape();
    in.push_back(input == flowing ? epilogue.value()
                                  : expression_for(input, over, epilogue, operand_of));
  }
  if (is_reshape && flowing) {
    return;
  }
  if (is_table) {
    return epilogue.append(result.dtype(),
                           epilogue.look_up(operand_of(node.input(1)), "(uchar)" + in[0]));
  }
  const std::string formula = formula_of(node, in, epilogue);
  if (const auto* sum = node.op.as<op::IntegerAdd>()) {
    epilogue.requantize(formula, sum->output);
  } else if (const auto* product = node.op.as<op::IntegerMultiply>()) {
    epilogue.requantize(formula, product->output);
  } else {
    epilogue.append(result.dtype(), formula);
  }
}

}  // namespace ulna::opencl
