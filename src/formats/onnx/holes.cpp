#include "formats/onnx/holes.hpp"

#include <protozero/types.hpp>
#include <protozero/varint.hpp>

namespace ulna::onnx {
namespace {

/// The messages of onnx.proto that lead to a tensor's elements.
enum class Message { model, graph, node, attribute, tensor, elements };

struct Nest {
  Message outer;
  uint64_t field;
  Message inner;
};

constexpr Nest nests[] = {
    {Message::model, 7, Message::graph},       // graph
    {Message::graph, 1, Message::node},        // node
    {Message::graph, 5, Message::tensor},      // initializer
    {Message::node, 5, Message::attribute},    // attribute
    {Message::attribute, 5, Message::tensor},  // t
    {Message::attribute, 6, Message::graph},   // g
    {Message::tensor, 4, Message::elements},   // float_data
    {Message::tensor, 5, Message::elements},   // int32_data
    {Message::tensor, 9, Message::elements},   // raw_data
};

/// Enough for a tensor in a subgraph in a subgraph in a subgraph. Deeper ones just stay in memory.
constexpr int deepest_message = 14;

/// Walks the wire format itself, since a protobuf reader needs the whole message in memory.
class HoleWalk {
 public:
  explicit HoleWalk(Peek peek) : peek_(peek) {}

  void visit(Message message, ByteRange range, int depth) {
    if (message == Message::elements) {
      holes.push_back(range);
      return;
    }
    for (size_t at = range.begin; at < range.end && depth < deepest_message;) {
      const uint64_t tag = varint(at);
      const uint64_t length = value_length(tag, at);
      if (at > range.end || length > range.end - at) {
        return;  // The reader will say what is wrong.
      }
      for (const Nest& nest : nests) {
        if (length >= least_hole_bytes && nest.outer == message && nest.field == tag >> 3) {
          visit(nest.inner, {at, at + length}, depth + 1);
        }
      }
      at += length;
    }
  }

  std::vector<ByteRange> holes;

 private:
  uint64_t varint(size_t& at) const {
    const std::string_view bytes = peek_(at, protozero::max_varint_length);
    const char* next = bytes.data();
    const uint64_t value = protozero::decode_varint(&next, bytes.data() + bytes.size());
    at += next - bytes.data();
    return value;
  }

  /// Moves `at` past a length, or past a value that is a varint.
  uint64_t value_length(uint64_t tag, size_t& at) const {
    switch (static_cast<protozero::pbf_wire_type>(tag & 7)) {
      case protozero::pbf_wire_type::varint:
        varint(at);
        return 0;
      case protozero::pbf_wire_type::fixed32:
        return 4;
      case protozero::pbf_wire_type::fixed64:
        return 8;
      case protozero::pbf_wire_type::length_delimited:
        return varint(at);
      default:
        return UINT64_MAX;
    }
  }

  Peek peek_;
};

}  // namespace

std::vector<ByteRange> find_holes(size_t size, Peek peek) {
  HoleWalk walk(peek);
  try {
    walk.visit(Message::model, {0, size}, 0);
  } catch (const protozero::exception&) {
    // The reader will say what is wrong.
  }
  return std::move(walk.holes);
}

}  // namespace ulna::onnx
