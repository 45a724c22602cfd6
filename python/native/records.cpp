#include "records.hpp"

#include "numpy.hpp"

namespace ulna::python {
namespace {

/// In the order of ErrorKind.
constexpr const char* error_kinds[] = {"file",          "invalid_model",  "unsupported",
                                       "invalid_input", "invalid_option", "device",
                                       "limit",         "internal",       "cancelled"};

/// In the order of Precision.
constexpr const char* precision_names[] = {"fp32", "fp16", "bf16"};

nb::object record_type(const char* name) {
  return nb::module_::import_("ulna._records").attr(name);
}

template <class Range, class Convert>
nb::tuple to_tuple(const Range& items, Convert convert) {
  nb::list list;
  for (const auto& item : items) {
    list.append(convert(item));
  }
  return nb::tuple(list);
}

nb::object declared_shape(const TensorInfo& info) {
  if (!info.has_rank) {
    return nb::none();
  }
  return to_tuple(info.shape, [](int64_t dim) -> nb::object {
    if (dim == Shape::open) {
      return nb::none();
    }
    return nb::int_(dim);
  });
}

template <class Range>
nb::tuple to_numbers(const Range& numbers) {
  return to_tuple(numbers, [](auto number) { return number; });
}

nb::bytes to_bytes(const std::string& text) { return nb::bytes(text.data(), text.size()); }

/// Strings come as bytes, since a TFLite operator's are not text.
struct AttributeReader {
  nb::object operator()(int64_t value) const { return nb::int_(value); }
  nb::object operator()(double value) const { return nb::float_(value); }
  nb::object operator()(const std::string& value) const { return to_bytes(value); }
  nb::object operator()(const Tensor& value) const { return to_array(copy_of(value)); }
  template <class T>
  nb::object operator()(const std::vector<T>& values) const {
    return to_tuple(values, *this);
  }
};

}  // namespace

nb::str to_text(std::string_view text) {
  PyObject* decoded =
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace");
  if (decoded == nullptr) {
    throw nb::python_error();
  }
  return nb::steal<nb::str>(decoded);
}

nb::object to_record(const TensorInfo& info) {
  nb::dict dimension_names;
  for (const auto& [axis, name] : info.dimension_names) {
    dimension_names[nb::int_(axis)] = to_text(name);
  }
  return record_type("TensorInfo")(to_text(info.name), declared_shape(info), to_dtype(info.dtype),
                                   to_record(info.quantization), dimension_names);
}

nb::object to_record(const TensorType& type) {
  return record_type("TensorType")(to_dtype(type.dtype), to_numbers(type.shape));
}

nb::object to_record(const std::optional<Quantization>& quantization) {
  if (!quantization) {
    return nb::none();
  }
  return record_type("Quantization")(to_numbers(quantization->scales),
                                     to_numbers(quantization->zero_points), quantization->axis);
}

nb::object to_record(const ProfileEvent& event) {
  using Seconds = std::chrono::duration<double>;
  return record_type("ProfileEvent")(
      to_text(event.layer), to_text(event.op), to_tuple(event.fused_layers, to_text),
      to_text(event.backend), to_text(event.kernel),
      Seconds(event.start.time_since_epoch()).count(), Seconds(event.duration).count());
}

nb::object to_record(const TensorCopy& copy) {
  return record_type("TensorCopy")(to_text(copy.name), to_text(copy.reason));
}

nb::object to_record(const TensorView& tensor) { return to_array(copy_of(tensor)); }

nb::object to_record(const LayerOutput& output) {
  return record_type("LayerOutput")(to_text(output.layer), to_text(output.op), output.index,
                                    to_record(output.tensor));
}

nb::object to_record(const Metadata& metadata) {
  nb::dict properties;
  for (const auto& [name, text] : metadata.properties) {
    properties[to_text(name)] = to_text(text);
  }
  nb::dict normalization;
  for (const auto& [input, by] : metadata.normalization) {
    normalization[to_text(input)] = nb::make_tuple(to_numbers(by.mean), to_numbers(by.deviation));
  }
  nb::dict labels;
  for (const auto& [output, text] : metadata.labels) {
    labels[to_text(output)] = to_text(text).attr("removeprefix")("\ufeff").attr("splitlines")();
  }
  nb::dict sample_rates;
  for (const auto& [input, rate] : metadata.sample_rates) {
    sample_rates[to_text(input)] = rate;
  }
  return record_type("Metadata")(properties, normalization, labels, sample_rates);
}

nb::object to_record(const AttributeMap& attributes) {
  nb::dict record;
  for (const auto& [name, value] : attributes) {
    record[to_text(name)] = std::visit(AttributeReader(), value);
  }
  return record;
}

nb::object to_record(const Placement& placement) {
  return record_type("Placement")(to_text(placement.layer), to_text(placement.op),
                                  to_text(placement.backend), to_text(placement.reason));
}

nb::object to_record(const MemoryUsage& memory) {
  return record_type("MemoryUsage")(memory.arena_bytes, memory.lower_bound_bytes,
                                    memory.weight_bytes, memory.plan_bytes, memory.held_bytes);
}

nb::object to_record(const BackendInfo& backend) {
  const nb::tuple precisions = to_tuple(backend.precisions, [](Precision precision) {
    return precision_names[static_cast<size_t>(precision)];
  });
  return record_type("BackendInfo")(
      to_text(backend.name), to_text(backend.device), to_text(backend.instruction_set), precisions,
      backend.memory_bytes, backend.alignment, to_tuple(backend.device_choices, to_text));
}

void set_python_error(const Error& error) {
  // A run that Ctrl-C has stopped ends in KeyboardInterrupt.
  if (error.kind() == ErrorKind::cancelled && PyErr_CheckSignals() != 0) {
    return;
  }
  const nb::object type = nb::module_::import_("ulna._error").attr("Error");
  const char* kind = error_kinds[static_cast<size_t>(error.kind())];
  PyErr_SetObject(type.ptr(), type(to_text(error.what()), kind).ptr());
}

}  // namespace ulna::python
