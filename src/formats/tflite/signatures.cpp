#include "formats/tflite/signatures.hpp"

namespace ulna::tflite {

std::vector<std::string> signature_keys(const schema::Model& model) {
  std::vector<std::string> keys;
  for (const schema::SignatureDef* signature : tables_of(model.signature_defs())) {
    keys.push_back(format("'{}'", text_of(signature->signature_key())));
  }
  return keys;
}

const schema::SignatureDef* find_signature(const schema::Model& model, std::string_view key) {
  if (key.empty()) {
    return nullptr;
  }
  for (const schema::SignatureDef* signature : tables_of(model.signature_defs())) {
    if (text_of(signature->signature_key()) == key) {
      return signature;
    }
  }
  const std::vector<std::string> keys = signature_keys(model);
  fail(ErrorKind::invalid_option, "the model has no signature '{}'; it has {}", key,
       keys.empty() ? "none" : join(keys));
}

size_t main_subgraph(const schema::Model& model, std::string_view key) {
  const schema::SignatureDef* signature = find_signature(model, key);
  return signature != nullptr ? signature->subgraph_index() : 0;
}

}  // namespace ulna::tflite
