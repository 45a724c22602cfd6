#include "formats/onnx/wire.hpp"

#include "base/error.hpp"

namespace ulna::onnx {
namespace {

using WireType = protozero::pbf_wire_type;

template <class Range>
void visit_all(const Range& elements, FunctionRef<void(uint64_t)> visit) {
  for (const uint64_t bits : elements) {
    visit(bits);
  }
}

}  // namespace

bool Fields::next() {
  if (unread_) {
    reader_.skip();
  }
  unread_ = reader_.next();
  return unread_;
}

bool Fields::is_length_delimited() const {
  return reader_.wire_type() == WireType::length_delimited;
}

void Fields::consume(WireType expected) {
  require(reader_.wire_type() == expected,
          "the ONNX file is damaged: field {} of a message has wire type {} in place of {}",
          number(), static_cast<int>(reader_.wire_type()), static_cast<int>(expected));
  unread_ = false;
}

int64_t Fields::integer() {
  consume(WireType::varint);
  return reader_.get_int64();
}

std::string_view Fields::bytes() {
  consume(WireType::length_delimited);
  const protozero::data_view view = reader_.get_view();
  return {view.data(), view.size()};
}

void Fields::for_each(NumberCoding coding, FunctionRef<void(uint64_t)> visit) {
  if (is_length_delimited()) {
    unread_ = false;
    if (coding == NumberCoding::varint) {
      visit_all(reader_.get_packed_uint64(), visit);
    } else if (coding == NumberCoding::fixed32) {
      visit_all(reader_.get_packed_fixed32(), visit);
    } else {
      visit_all(reader_.get_packed_fixed64(), visit);
    }
  } else if (coding == NumberCoding::varint) {
    visit(integer());
  } else if (coding == NumberCoding::fixed32) {
    consume(WireType::fixed32);
    visit(reader_.get_fixed32());
  } else {
    consume(WireType::fixed64);
    visit(reader_.get_fixed64());
  }
}

std::string_view bytes_field(std::string_view message, uint32_t number) {
  std::string_view found = message.substr(0, 0);
  for (Fields fields(message); fields.next();) {
    if (fields.number() == number) {
      found = fields.bytes();
    }
  }
  return found;
}

std::optional<int64_t> integer_field(std::string_view message, uint32_t number) {
  std::optional<int64_t> found;
  for (Fields fields(message); fields.next();) {
    if (fields.number() == number) {
      found = fields.integer();
    }
  }
  return found;
}

}  // namespace ulna::onnx
