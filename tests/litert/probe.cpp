// A delegate that takes no node, and only writes down what Ulna's own would read of the host. Its
// one option is a folder, which gets the tables, the constants and the thread count.
// tests/python/test_litert_layout.py compares those with what it has given the host.

#include <fstream>
#include <string>

#include "hosts/litert/tables.hpp"

namespace ulna::litert {
namespace {

void save(const std::string& path, std::span<const std::byte> bytes) {
  std::ofstream(path, std::ios::binary)
      .write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
}

host::Status write_down(host::Context* context, host::Delegate* delegate) {
  const std::string& folder = *static_cast<const std::string*>(delegate->data);
  const Tables tables = write_tables(*context, operations_of(*context), {});
  save(folder + "/tables", std::as_bytes(std::span(tables.file.data(), tables.file.size())));
  std::ofstream addresses(folder + "/addresses");
  for (size_t i = 0; i < tables.weights.size(); ++i) {
    save(folder + "/weights" + std::to_string(i + 1), tables.weights[i]);
    addresses << reinterpret_cast<uintptr_t>(tables.weights[i].data()) << '\n';
  }
  std::ofstream(folder + "/threads") << context->threads;
  return host::Status::ok;
}

}  // namespace

extern "C" ULNA_API host::Delegate* tflite_plugin_create_delegate(const char* const* /*keys*/,
                                                                  const char* const* values) {
  return new host::Delegate{.data = new std::string(values[0]),
                            .prepare = write_down,
                            .flags = host::allows_dynamic_tensors};
}

extern "C" ULNA_API void tflite_plugin_destroy_delegate(host::Delegate* delegate) {
  delete static_cast<std::string*>(delegate->data);
  delete delegate;
}

}  // namespace ulna::litert
