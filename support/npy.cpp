#include "support/npy.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "support/text.hpp"

namespace ulna::support {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

/// In the order of DataType. NumPy has no bfloat16, and saves that of ml_dtypes as two plain bytes.
constexpr std::array<std::string_view, 13> type_codes = {"b1", "i1", "u1", "i2", "u2", "i4", "u4",
                                                         "i8", "u8", "f2", "f4", "f8", "V2"};

struct Header {
  DataType dtype = DataType::float32;
  Shape shape;
  bool big_endian = false;
  bool fortran_order = false;
};

/// Removes `count` bytes from the front of `rest` and returns them.
std::string_view take(std::string_view& rest, size_t count) {
  if (count > rest.size()) {
    refuse("the .npy file is cut off: {} more bytes were expected", count - rest.size());
  }
  const std::string_view front = rest.substr(0, count);
  rest.remove_prefix(count);
  return front;
}

std::string_view take_header_text(std::string_view& rest) {
  take(rest, magic.size());
  const int major = static_cast<unsigned char>(take(rest, 2)[0]);
  if (major < 1 || major > 3) {
    refuse("the .npy file has version {}, but only 1 to 3 are known", major);
  }
  uint32_t length = 0;
  const std::string_view length_bytes = take(rest, major == 1 ? 2 : 4);
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  return take(rest, length);
}

/// The header from the value of `key` onwards.
std::string_view value_of(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  if (colon == header.npos) {
    refuse("the .npy header is damaged: it has no '{}'", key);
  }
  return trim(header.substr(colon + 1));
}

/// Reads a Python tuple: "()", "(3,)" or "(3, 4)".
Shape parse_shape(std::string_view text) {
  const size_t end = text.find(')');
  if (!text.starts_with('(') || end == text.npos) {
    refuse("the .npy header is damaged: its shape is not a tuple");
  }
  std::vector<std::string_view> items = split(text.substr(1, end - 1), ',');
  if (trim(items.back()).empty()) {
    items.pop_back();
  }
  Shape shape;
  for (const std::string_view item : items) {
    const std::string_view digits = trim(item);
    int64_t dim = -1;
    std::from_chars(digits.begin(), digits.end(), dim);
    if (dim < 0) {
      refuse("the .npy header is damaged: '{}' is not a dimension", digits);
    }
    shape.push_back(dim);
  }
  return shape;
}

Header parse_header(std::string_view text) {
  // A quote, a byte order and a code: '<f4'.
  const std::string_view quoted = split(value_of(text, "descr"), ',').front();
  const std::string_view code = quoted.size() >= 5 ? quoted.substr(2, 2) : "";
  const auto* found = std::find(type_codes.begin(), type_codes.end(), code);
  if (found == type_codes.end() || quoted[4] != quoted[0]) {
    refuse(
        "the array has type {}, but a tensor holds bool, integers, bfloat16, float16, float32 or "
        "float64",
        quoted);
  }
  return {.dtype = static_cast<DataType>(found - type_codes.begin()),
          .shape = parse_shape(value_of(text, "shape")),
          .big_endian = quoted[1] == '>',
          .fortran_order = value_of(text, "fortran_order").starts_with("True")};
}

/// Where Fortran order keeps the element that has this index in C order.
size_t fortran_index(size_t index, const Shape& shape) {
  size_t position = 0;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    position = position * shape[axis] + index % shape[axis];
    index /= shape[axis];
  }
  return position;
}

}  // namespace

bool is_npy(std::string_view contents) { return contents.starts_with(magic); }

Tensor decode_npy(std::string_view contents) {
  const Header header = parse_header(take_header_text(contents));
  const size_t size = size_of(header.dtype);
  const size_t count = header.shape.count();
  if (count > contents.size() / size) {
    refuse("the .npy file is cut off: {} needs {} elements, but there are {}",
           type_text(header.dtype, header.shape), count, contents.size() / size);
  }
  Tensor tensor(header.dtype, header.shape);
  for (size_t i = 0; i < count; ++i) {
    const size_t source = header.fortran_order ? fortran_index(i, header.shape) : i;
    char* element = static_cast<char*>(tensor.data()) + i * size;
    std::memcpy(element, &contents[source * size], size);
    if (header.big_endian) {
      std::reverse(element, element + size);
    }
  }
  return tensor;
}

std::string encode_npy(const Tensor& tensor) {
  std::string dims;
  for (const int64_t dim : tensor.shape()) {
    dims += format("{}, ", dim);
  }
  std::string header = format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({})}}",
                              type_codes[static_cast<size_t>(tensor.dtype())], dims);
  // The elements start at a multiple of 64 bytes, after a line end.
  const size_t unpadded = magic.size() + 4 + header.size() + 1;
  header.append((64 - unpadded % 64) % 64, ' ').push_back('\n');

  std::string contents(magic);
  contents +=
      {1, 0, static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  contents += header;
  contents.append(static_cast<const char*>(tensor.data()), tensor.byte_size());
  return contents;
}

}  // namespace ulna::support
