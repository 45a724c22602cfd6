#pragma once

#include <optional>

#include "hosts/litert/operation.hpp"

namespace ulna::litert {

/// An operator's options, which the file keeps in one of two unions.
struct OptionsTable {
  schema::BuiltinOptions first_tag = schema::BuiltinOptions::NONE;
  flatbuffers::Offset<void> first{};
  schema::BuiltinOptions2 second_tag = schema::BuiltinOptions2::NONE;
  flatbuffers::Offset<void> second{};
};

/// Turns the struct that the host has made of an operator's options back into their table. Absent
/// for a struct that is not known here: so no option can be lost.
std::optional<OptionsTable> write_options(flatbuffers::FlatBufferBuilder& builder,
                                          const Operation& operation);

}  // namespace ulna::litert
