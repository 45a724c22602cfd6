#pragma once

#include <vector>

#include <ulna/session.hpp>

#include "lowering/program.hpp"
#include "runtime/registers.hpp"

// Matches what a caller passes to what the model declares. Nothing here allocates when warm.

namespace ulna {

/// Puts the inputs into registers in the model's order, with their names, types and shapes checked.
/// One that is fed back may be left out, and then has no address.
void bind_inputs(const Program& program, std::span<const Input> given, Registers& registers);

/// Whether `bind_inputs` would take this input in host memory, at this position among those given.
bool is_acceptable(const std::vector<TensorInfo>& declared, const Input& input, size_t position);

/// Puts the outputs in the model's order. None may overlap another, or an input.
void bind_outputs(const std::vector<TensorInfo>& declared, std::span<const Output> given,
                  const Registers& inputs, std::vector<const Output*>& ordered);

/// Refuses an output that overlaps one of the others.
void check_apart(const Output& output, std::span<const Output> others);

bool overlaps_any(const Output& output, std::span<const Input> inputs);

/// Where to write a result, if the caller's tensor has the result's type.
Destination checked_destination(const TensorInfo& declared, const Output& given,
                                const TensorType& result);

/// "float32[?, 224, 224, 3]"
std::string describe(const TensorInfo& info);

/// Whether kernels can use the elements where they lie.
bool is_aligned(const void* data, DataType dtype);

/// The position of a name. The error lists the names that there are.
size_t index_of(std::string_view name, const std::vector<TensorInfo>& declared,
                std::string_view side);

}  // namespace ulna
