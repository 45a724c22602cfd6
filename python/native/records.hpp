#pragma once

// Ulna's plain structs as the dataclasses of ulna/_records.py, and its errors as `ulna.Error`.

#include <nanobind/nanobind.h>

#include <string_view>
#include <vector>

#include <ulna/ulna.hpp>

namespace ulna::python {

namespace nb = nanobind;

/// Text from a model need not be UTF-8. A stray byte comes out as "\xff", which can be printed.
nb::str to_text(std::string_view text);

nb::object to_record(const TensorInfo& info);
nb::object to_record(const Placement& placement);
nb::object to_record(const MemoryUsage& memory);
nb::object to_record(const BackendInfo& backend);
nb::object to_record(const TensorType& type);
nb::object to_record(const std::optional<Quantization>& quantization);
nb::object to_record(const ProfileEvent& event);
nb::object to_record(const TensorCopy& copy);
nb::object to_record(const LayerOutput& output);
nb::object to_record(const Metadata& metadata);
nb::object to_record(const AttributeMap& attributes);
/// An array with a copy of the elements.
nb::object to_record(const TensorView& tensor);

template <class Range>
nb::list to_records(const Range& items) {
  nb::list records;
  for (const auto& item : items) {
    records.append(to_record(item));
  }
  return records;
}

/// Makes `error` the current Python exception.
void set_python_error(const Error& error);

}  // namespace ulna::python
