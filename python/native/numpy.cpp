#include "numpy.hpp"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

#include <cstdint>
#include <cstring>
#include <string>

#include <ulna/error.hpp>

namespace ulna::python {
namespace {

struct NumpyType {
  DataType dtype;
  char kind;
  int number;
};

/// In the order of DataType. NumPy lacks the last, bfloat16, which the package ml_dtypes adds.
constexpr NumpyType numpy_types[] = {
    {DataType::boolean, 'b', NPY_BOOL},    {DataType::int8, 'i', NPY_INT8},
    {DataType::uint8, 'u', NPY_UINT8},     {DataType::int16, 'i', NPY_INT16},
    {DataType::uint16, 'u', NPY_UINT16},   {DataType::int32, 'i', NPY_INT32},
    {DataType::uint32, 'u', NPY_UINT32},   {DataType::int64, 'i', NPY_INT64},
    {DataType::uint64, 'u', NPY_UINT64},   {DataType::float16, 'f', NPY_FLOAT16},
    {DataType::float32, 'f', NPY_FLOAT32}, {DataType::float64, 'f', NPY_FLOAT64},
};

PyArrayObject* as_array(nb::handle value) { return reinterpret_cast<PyArrayObject*>(value.ptr()); }

[[noreturn]] void refuse(std::string_view role, std::string_view name, const std::string& why) {
  throw Error(ErrorKind::invalid_input, std::string(role) + " '" + std::string(name) + "' " + why);
}

/// Types are told by kind and size, since NumPy has two numbers for one 64-bit integer.
std::optional<DataType> data_type_of(PyArrayObject* array) {
  const auto size = static_cast<size_t>(PyArray_ITEMSIZE(array));
  if (PyArray_ISUSERDEF(array)) {
    const nb::str name = nb::type_name(PyArray_DESCR(array)->typeobj);
    const bool is_bfloat = std::string_view(name.c_str()).ends_with("bfloat16") && size == 2;
    return is_bfloat ? std::optional(DataType::bfloat16) : std::nullopt;
  }
  for (const NumpyType& type : numpy_types) {
    if (type.kind == PyArray_DESCR(array)->kind && size_of(type.dtype) == size) {
      return type.dtype;
    }
  }
  return std::nullopt;
}

/// Another library's tensor, such as PyTorch's, as an array over the same memory.
nb::object through_dlpack(std::string_view role, std::string_view name, nb::handle value) {
  if (is_array(value) || !nb::hasattr(value, "__dlpack__")) {
    return nb::borrow(value);
  }
  try {
    return nb::module_::import_("numpy").attr("from_dlpack")(value);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception) || error.matches(PyExc_MemoryError)) {
      throw;
    }
    refuse(role, name,
           std::string("cannot be read on the host: ") + nb::str(error.value()).c_str());
  }
}

/// Whether a DLPack producer forbids writing. Before DLPack 1.0 none could say, and NumPy takes
/// that for a yes. Here it is a no, since the caller has given the tensor to be written.
bool is_marked_read_only(nb::handle producer) {
  /// The start of DLPack's DLManagedTensorVersioned.
  struct Header {
    uint32_t version[2];
    void* context;
    void (*deleter)(Header*);
    uint64_t flags;
  };
  constexpr uint64_t read_only_flag = 1;
  constexpr const char* versioned = "dltensor_versioned";

  nb::object capsule;
  try {
    capsule = producer.attr("__dlpack__")(nb::arg("max_version") = nb::make_tuple(1, 0));
  } catch (const nb::python_error& error) {
    // An older producer does not know the argument.
    if (!error.matches(PyExc_TypeError)) {
      throw;
    }
    return false;
  }
  if (PyCapsule_IsValid(capsule.ptr(), versioned) == 0) {
    return false;
  }
  const auto* header = static_cast<Header*>(PyCapsule_GetPointer(capsule.ptr(), versioned));
  return (header->flags & read_only_flag) != 0;
}

nb::object make_dense(std::string_view role, std::string_view name, nb::handle value) {
  if (is_array(value) && PyArray_ISCARRAY_RO(as_array(value))) {
    return nb::borrow(value);
  }
  PyObject* dense = PyArray_FROM_OF(value.ptr(), NPY_ARRAY_CARRAY_RO | NPY_ARRAY_NOTSWAPPED);
  if (dense != nullptr) {
    return nb::steal(dense);
  }
  if (!PyErr_ExceptionMatches(PyExc_ValueError) && !PyErr_ExceptionMatches(PyExc_TypeError)) {
    throw nb::python_error();
  }
  const nb::python_error error;
  refuse(role, name, std::string("is not an array: ") + nb::str(error.value()).c_str());
}

}  // namespace

void import_numpy() {
  if (PyArray_ImportNumPyAPI() < 0) {
    throw nb::python_error();
  }
}

DenseArray::DenseArray(std::string_view role, std::string_view name, nb::handle value)
    : original_(nb::borrow(value)), dense_(make_dense(role, name, value)) {
  PyArrayObject* array = as_array(dense_);
  const std::optional<DataType> dtype = data_type_of(array);
  if (!dtype) {
    refuse(role, name,
           std::string("has type ") + nb::str(nb::getattr(dense_, "dtype")).c_str() +
               ", but a tensor holds bool, integers, bfloat16, float16, float32 or float64");
  }
  const int rank = PyArray_NDIM(array);
  if (rank > Shape::max_rank) {
    refuse(role, name,
           "has " + std::to_string(rank) + " dimensions, but a tensor has at most " +
               std::to_string(Shape::max_rank));
  }
  view_ = {*dtype, Shape(std::span<const int64_t>(PyArray_DIMS(array), rank)), PyArray_DATA(array)};
}

DenseArray DenseArray::for_input(std::string_view name, nb::handle value) {
  return {"input", name, through_dlpack("input", name, value)};
}

DenseArray DenseArray::for_output(std::string_view name, nb::handle value) {
  const nb::object array = through_dlpack("output", name, value);
  if (!is_array(array)) {
    refuse("output", name, "must be a writable NumPy array or DLPack tensor");
  }
  if (!PyArray_ISWRITEABLE(as_array(array))) {
    if (array.is(value) || is_marked_read_only(value)) {
      refuse("output", name, "is read-only; it must be a writable NumPy array or DLPack tensor");
    }
    PyArray_ENABLEFLAGS(as_array(array), NPY_ARRAY_WRITEABLE);
  }
  return {"output", name, array};
}

void DenseArray::write_back() const {
  if (is_copy() && PyArray_CopyInto(as_array(original_), as_array(dense_)) < 0) {
    throw nb::python_error();
  }
}

bool is_array(nb::handle value) { return PyArray_Check(value.ptr()); }

Tensor copy_of(const TensorView& view) {
  Tensor tensor(view.dtype, view.shape);
  if (tensor.byte_size() > 0) {
    std::memcpy(tensor.data(), view.data, tensor.byte_size());
  }
  return tensor;
}

nb::object to_dtype(DataType dtype) {
  if (dtype != DataType::bfloat16) {
    const int number = numpy_types[static_cast<size_t>(dtype)].number;
    return nb::steal(reinterpret_cast<PyObject*>(PyArray_DescrFromType(number)));
  }
  try {
    const nb::object type = nb::module_::import_("ml_dtypes").attr("bfloat16");
    return nb::module_::import_("numpy").attr("dtype")(type);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_ImportError)) {
      throw;
    }
    throw Error(ErrorKind::unsupported, "NumPy has no bfloat16; install the package ml_dtypes");
  }
}

nb::object to_array(const Tensor& tensor) {
  auto* kept = new Tensor(tensor);
  nb::capsule owner(kept, [](void* pointer) noexcept { delete static_cast<Tensor*>(pointer); });
  auto* type = reinterpret_cast<PyArray_Descr*>(to_dtype(tensor.dtype()).release().ptr());
  nb::object array = nb::steal(PyArray_NewFromDescr(&PyArray_Type, type, tensor.shape().rank(),
                                                    tensor.shape().begin(), nullptr, kept->data(),
                                                    NPY_ARRAY_CARRAY, nullptr));
  if (!array.is_valid() || PyArray_SetBaseObject(as_array(array), owner.release().ptr()) < 0) {
    throw nb::python_error();
  }
  return array;
}

}  // namespace ulna::python
