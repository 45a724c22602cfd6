#include "records.hpp"

namespace ulna::python {
namespace {

/// In the order of ErrorKind.
constexpr const char* error_kinds[] = {"file",          "invalid_model",  "unsupported",
                                       "invalid_input", "invalid_option", "device",
                                       "limit",         "internal"};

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

nb::object quantization_record(const std::optional<Quantization>& quantization) {
  if (!quantization) {
    return nb::none();
  }
  const auto same = [](auto number) { return number; };
  return record_type("Quantization")(to_tuple(quantization->scales, same),
                                     to_tuple(quantization->zero_points, same), quantization->axis);
}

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
  const nb::object dtype =
      nb::module_::import_("numpy").attr("dtype")(to_text(to_string(info.dtype)));
  return record_type("TensorInfo")(to_text(info.name), declared_shape(info), dtype,
                                   quantization_record(info.quantization));
}

nb::object to_record(const Placement& placement) {
  return record_type("Placement")(to_text(placement.layer), to_text(placement.op),
                                  to_text(placement.backend), to_text(placement.reason));
}

nb::object to_record(const MemoryUsage& memory) {
  return record_type("MemoryUsage")(memory.arena_bytes, memory.lower_bound_bytes,
                                    memory.weight_bytes);
}

nb::object to_record(const BackendInfo& backend) {
  const nb::tuple precisions = to_tuple(backend.precisions, [](Precision precision) {
    return precision == Precision::fp16 ? "fp16" : "fp32";
  });
  return record_type("BackendInfo")(
      to_text(backend.name), to_text(backend.device), to_text(backend.instruction_set), precisions,
      backend.memory_bytes, backend.alignment, to_tuple(backend.device_choices, to_text));
}

void set_python_error(const Error& error) {
  const nb::object type = nb::module_::import_("ulna._error").attr("Error");
  const char* kind = error_kinds[static_cast<size_t>(error.kind())];
  PyErr_SetObject(type.ptr(), type(to_text(error.what()), kind).ptr());
}

}  // namespace ulna::python
