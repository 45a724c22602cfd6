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

template <class T>
nb::list to_records(const std::vector<T>& items) {
  nb::list records;
  for (const T& item : items) {
    records.append(to_record(item));
  }
  return records;
}

/// Makes `error` the current Python exception.
void set_python_error(const Error& error);

}  // namespace ulna::python
