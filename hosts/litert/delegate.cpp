// The two functions that LiteRT looks for in an external delegate, and the callbacks behind them.
//
//   load_delegate       tflite_plugin_create_delegate: read the options
//   Interpreter(...)    take_nodes, for each subgraph: the host replaces what is claimed by one
//                       node for each subset, and each of those gets a Part
//   allocate_tensors    Part::prepare
//   invoke              Part::invoke

#include <dlfcn.h>

#include <exception>
#include <map>
#include <memory>
#include <string>

#include <ulna/error.hpp>

#include "hosts/litert/claim.hpp"
#include "hosts/litert/part.hpp"

namespace ulna::litert {
namespace {

/// What `host::Delegate::data` points to.
struct Plugin {
  host::Delegate delegate;
  std::shared_ptr<const Engine> engine;
};

/// No exception may pass through the host's frames.
template <class Action>
host::Status guarded(host::Context* context, const Action& action) noexcept {
  try {
    action();
    return host::Status::ok;
  } catch (const std::exception& error) {
    context->report_error(context, "Ulna: %s\n", error.what());
    return host::Status::error;
  }
}

const void* library_of(const void* address) {
  Dl_info info{};
  return dladdr(address, &info) != 0 ? info.dli_fbase : nullptr;
}

/// A host does not tell its version. But version 2.14 added the last of the options that are read
/// here, and also the last of the context's functions. In an older host, a pointer to the heap lies
/// where that function would be.
void refuse_old_host(const host::Context& context) {
  if (library_of(context.release_subgraph) !=
      library_of(reinterpret_cast<const void*>(context.get_execution_plan))) {
    throw Error(ErrorKind::unsupported,
                "this TensorFlow Lite is too old; the delegate needs version 2.14 or later, or "
                "any LiteRT");
  }
}

template <void (Part::*step)(host::Context&)>
host::Status call_part(host::Context* context, host::Node* node) {
  return guarded(context, [&] { (static_cast<Part*>(node->user_data)->*step)(*context); });
}

constexpr host::Registration part_kernel{
    .free = [](host::Context*, void* part) { delete static_cast<Part*>(part); },
    .prepare = call_part<&Part::prepare>,
    .invoke = call_part<&Part::invoke>,
    .custom_name = "UlnaDelegate",
};

/// A kernel's `init` could do this, but could neither be given the claim nor report an error.
void attach_parts(host::Context& context, const Plugin& plugin, const Claim& claim) {
  for (const Operation& operation : operations_of(context)) {
    host::Node* node = nullptr;
    host::Registration* kernel = nullptr;
    check(context.get_node(&context, operation.index, &node, &kernel), "show a node");
    if (node->delegate == &plugin.delegate && node->user_data == nullptr) {
      const auto& subset = *static_cast<const host::Subset*>(node->parameters);
      node->user_data =
          new Part(plugin.engine, claim.operations_for(subset), claim.outputs_for(subset));
    }
  }
}

host::Status take_nodes(host::Context* context, host::Delegate* delegate) {
  return guarded(context, [&] {
    refuse_old_host(*context);
    const Plugin& plugin = *static_cast<const Plugin*>(delegate->data);
    const Claim claim(*context, plugin.engine->settings);
    check(context->replace_nodes(context, part_kernel, claim.nodes().array(), delegate),
          "hand its nodes over");
    attach_parts(*context, plugin, claim);
  });
}

host::Delegate* create(const char* const* keys, const char* const* values, size_t count) {
  std::map<std::string, std::string> options;
  for (size_t i = 0; i < count; ++i) {
    if (keys == nullptr || values == nullptr || keys[i] == nullptr || values[i] == nullptr) {
      throw Error(ErrorKind::invalid_option, "an option's key or value is null");
    }
    options[keys[i]] = values[i];
  }
  auto* plugin = new Plugin{{.prepare = take_nodes, .flags = host::allows_dynamic_tensors},
                            std::make_shared<const Engine>(Engine{read_settings(options)})};
  plugin->delegate.data = plugin;
  return &plugin->delegate;
}

}  // namespace

/// Null, after a call of `report_error`, if an option is refused.
extern "C" ULNA_API host::Delegate* tflite_plugin_create_delegate(
    const char* const* keys, const char* const* values, size_t count,
    void (*report_error)(const char*)) {
  try {
    return create(keys, values, count);
  } catch (const std::exception& error) {
    if (report_error != nullptr) {
      report_error(error.what());
    }
    return nullptr;
  }
}

/// Python calls it even where the delegate was not made.
extern "C" ULNA_API void tflite_plugin_destroy_delegate(host::Delegate* delegate) {
  if (delegate != nullptr) {
    delete static_cast<Plugin*>(delegate->data);
  }
}

}  // namespace ulna::litert
