#pragma once

#include <string>
#include <vector>

#include "formats/tflite/file.hpp"

namespace ulna::tflite {

/// Each in quotes.
std::vector<std::string> signature_keys(const schema::Model& model);

/// Null for an empty key. Refuses one that the model lacks.
const schema::SignatureDef* find_signature(const schema::Model& model, std::string_view key);

/// The index of the subgraph that a session with this signature runs.
size_t main_subgraph(const schema::Model& model, std::string_view key);

}  // namespace ulna::tflite
