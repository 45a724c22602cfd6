#include "options.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstring>

#include "numpy.hpp"
#include "records.hpp"
#include "unlocked.hpp"

namespace ulna::python {
namespace {

Limits limits_in(nb::handle record) {
  const auto field = [&](const char* name) { return nb::cast<int64_t>(record.attr(name)); };
  return {.tensor_bytes = field("tensor_bytes"),
          .total_bytes = field("total_bytes"),
          .nodes = field("nodes"),
          .nesting = nb::cast<int>(record.attr("nesting")),
          .loop_iterations = field("loop_iterations"),
          .folding_work = field("folding_work"),
          .run_work = field("run_work")};
}

void copy_result(nb::handle value, const MutableTensorView& to) {
  const DenseArray array = DenseArray::for_input("result", value);
  const TensorType given{array.view().dtype, array.view().shape};
  if (const TensorType wanted{to.dtype, to.shape}; given != wanted) {
    throw Error(ErrorKind::invalid_option, "a custom operator's run gave " + to_string(given) +
                                               ", but its infer said " + to_string(wanted));
  }
  std::memcpy(to.data, array.view().data, given.byte_size());
}

CustomOperator custom_operator_in(nb::handle object) {
  const auto infer = [call = Callback(object.attr("infer"))](std::span<const TensorType> inputs,
                                                             const AttributeMap& attributes) {
    return call([&](nb::handle function) {
      std::vector<TensorType> types;
      for (const nb::handle type : function(to_records(inputs), to_record(attributes))) {
        types.push_back({dtype_in(type.attr("dtype")), shape_in(type.attr("shape"))});
      }
      return types;
    });
  };
  const auto run = [call = Callback(object.attr("run"))](std::span<const TensorView> inputs,
                                                         std::span<const MutableTensorView> outputs,
                                                         const AttributeMap& attributes) {
    call([&](nb::handle function) {
      const nb::list results(function(to_records(inputs), to_record(attributes)));
      if (results.size() != outputs.size()) {
        throw Error(ErrorKind::invalid_option,
                    "a custom operator's run must give a list with an array for each result");
      }
      for (size_t i = 0; i < outputs.size(); ++i) {
        copy_result(results[i], outputs[i]);
      }
    });
  };
  return {infer, run};
}

template <class T>
bool try_attribute(nb::handle value, AttributeValue& attribute) {
  T converted{};
  const bool fits = nb::try_cast(value, converted);
  if (fits) {
    attribute = std::move(converted);
  }
  return fits;
}

/// For what comes straight from the application. nanobind would say only "std::bad_cast".
template <class T>
T checked_cast(nb::handle value, const std::string& rule) {
  T converted{};
  if (!nb::try_cast(value, converted)) {
    throw Error(ErrorKind::invalid_option, rule + ", not " + nb::repr(value).c_str());
  }
  return converted;
}

}  // namespace

std::string bytes_in(nb::handle bytes) {
  const auto typed = nb::cast<nb::bytes>(bytes);
  return {typed.c_str(), typed.size()};
}

Shape shape_in(nb::handle dims) {
  return Shape(checked_cast<std::vector<int64_t>>(dims, "a shape must be a list of integers"));
}

DataType dtype_in(nb::handle dtype) {
  const nb::object empty = nb::module_::import_("numpy").attr("empty")(0, dtype);
  return DenseArray::for_input("dtype", empty).view().dtype;
}

std::optional<Quantization> quantization_in(nb::handle record) {
  if (record.is_none()) {
    return std::nullopt;
  }
  return Quantization{
      checked_cast<std::vector<float>>(record.attr("scales"), "scales must be a list of numbers"),
      checked_cast<std::vector<int32_t>>(record.attr("zero_points"),
                                         "zero_points must be a list of 32-bit integers"),
      checked_cast<int>(record.attr("axis"), "axis must be an integer")};
}

AttributeMap attributes_in(const nb::dict& attributes) {
  AttributeMap map;
  for (auto [key, value] : attributes) {
    const auto name = nb::cast<std::string>(key);
    AttributeValue& attribute = map[name];
    const bool is_plain =
        !is_array(value) &&
        (try_attribute<std::string>(value, attribute) || try_attribute<int64_t>(value, attribute) ||
         try_attribute<double>(value, attribute) ||
         try_attribute<std::vector<std::string>>(value, attribute) ||
         try_attribute<std::vector<int64_t>>(value, attribute) ||
         try_attribute<std::vector<double>>(value, attribute));
    if (!is_plain) {
      attribute = copy_of(DenseArray::for_input(name, value).view());
    }
  }
  return map;
}

ModelOptions model_options_in(const nb::dict& options) {
  ModelOptions result{.signature = bytes_in(options["signature"]),
                      .external_data_dir = bytes_in(options["external_data_dir"]),
                      .limits = limits_in(options["limits"]),
                      .use_prepared = nb::cast<bool>(options["use_prepared"]),
                      .trust_programs = nb::cast<bool>(options["trust_programs"]),
                      .map_file = nb::cast<bool>(options["map_file"])};
  for (auto [name, dims] : nb::cast<nb::dict>(options["input_shapes"])) {
    result.input_shapes[bytes_in(name)] = shape_in(dims);
  }
  for (auto [name, object] : nb::cast<nb::dict>(options["custom_operators"])) {
    result.custom_operators[bytes_in(name)] = custom_operator_in(object);
  }
  return result;
}

SessionOptions session_options_in(const nb::dict& options) {
  SessionOptions result{.backends = {},
                        .threads = nb::cast<int>(options["threads"]),
                        .precision = static_cast<Precision>(nb::cast<int>(options["precision"])),
                        .fallback = nb::cast<bool>(options["fallback"]),
                        .tune = nb::cast<bool>(options["tune"]),
                        .memory_budget = nb::cast<std::optional<size_t>>(options["memory_budget"]),
                        .shared_arena = bytes_in(options["shared_arena"]),
                        .plan_cache_bytes = nb::cast<size_t>(options["plan_cache_bytes"])};
  for (const nb::handle backend : options["backends"]) {
    result.backends.push_back(bytes_in(backend));
  }
  for (auto [output, input] : nb::cast<nb::dict>(options["feedback"])) {
    result.feedback[bytes_in(output)] = bytes_in(input);
  }
  if (!options["cache_dir"].is_none()) {
    result.cache_dir = bytes_in(options["cache_dir"]);
  }
  if (const nb::object function = options["on_layer_output"]; !function.is_none()) {
    result.on_layer_output = [call = Callback(function)](const LayerOutput& output) {
      call([&](nb::handle receiver) { receiver(to_record(output)); });
    };
  }
  return result;
}

}  // namespace ulna::python
