#include <ulna/error.hpp>

#include "handles.hpp"

using namespace ulna::c;

// Precisions are converted by number.
static_assert(ULNA_PRECISION_FP16 == static_cast<int>(ulna::Precision::fp16));
static_assert(ULNA_PRECISION_BF16 == static_cast<int>(ulna::Precision::bf16));

UlnaError* ulna_session_options_create(UlnaSessionOptions** options) {
  return create(options, "options");
}

UlnaError* ulna_session_options_set_backends(UlnaSessionOptions* options, const char* const* names,
                                             size_t count) {
  return guarded([&] {
    std::vector<std::string> backends;
    for (const char* name : array_of(names, count, "names")) {
      backends.emplace_back(not_null(name, "names[i]"));
    }
    settings(options).backends = std::move(backends);
  });
}

UlnaError* ulna_session_options_set_threads(UlnaSessionOptions* options, int32_t threads) {
  return guarded([&] { settings(options).threads = threads; });
}

UlnaError* ulna_session_options_set_precision(UlnaSessionOptions* options, int32_t precision) {
  return guarded([&] {
    settings(options).precision = enumerator(precision, ulna::Precision::bf16, "precision");
  });
}

UlnaError* ulna_session_options_set_fallback(UlnaSessionOptions* options, bool fallback) {
  return guarded([&] { settings(options).fallback = fallback; });
}

UlnaError* ulna_session_options_set_cache_dir(UlnaSessionOptions* options, const char* path) {
  return guarded([&] { settings(options).cache_dir = not_null(path, "path"); });
}

UlnaError* ulna_session_options_set_tune(UlnaSessionOptions* options, bool tune) {
  return guarded([&] { settings(options).tune = tune; });
}

UlnaError* ulna_session_options_set_memory_budget(UlnaSessionOptions* options, size_t bytes) {
  return guarded([&] { settings(options).memory_budget = bytes; });
}

UlnaError* ulna_session_options_set_plan_cache_bytes(UlnaSessionOptions* options, size_t bytes) {
  return guarded([&] { settings(options).plan_cache_bytes = bytes; });
}

UlnaError* ulna_session_options_set_shared_arena(UlnaSessionOptions* options, const char* name) {
  return guarded([&] { settings(options).shared_arena = not_null(name, "name"); });
}

UlnaError* ulna_session_options_add_feedback(UlnaSessionOptions* options, const char* output,
                                             const char* input) {
  return guarded([&] {
    auto& pairs = settings(options).feedback;
    const auto pair = pairs.emplace(not_null(output, "output"), not_null(input, "input")).first;
    if (pair->second != input) {
      throw ulna::Error(ulna::ErrorKind::invalid_option, "feedback: the output '" + pair->first +
                                                             "' already becomes the input '" +
                                                             pair->second + "'");
    }
  });
}

void ulna_session_options_free(UlnaSessionOptions* options) { destroy(options); }

UlnaError* ulna_session_create(const UlnaRuntime* runtime, const UlnaModel* model,
                               const UlnaSessionOptions* options, UlnaSession** session) {
  return give(session, "session", [&] {
    const ulna::Runtime& loader = checked(runtime, "runtime").value;
    const ulna::Model& source = checked(model, "model").value;
    return new UlnaSession{{}, loader.load(source, settings_or_defaults(options))};
  });
}

UlnaError* ulna_session_output_count(const UlnaSession* session, size_t* count) {
  return give(count, "count", [&] { return checked(session, "session").outputs.size(); });
}

UlnaError* ulna_session_output(const UlnaSession* session, size_t index,
                               const UlnaTensorInfo** info) {
  return give(info, "info", [&] { return &item(checked(session, "session").outputs, index); });
}

UlnaError* ulna_session_reset_state(UlnaSession* session) {
  return guarded([&] { checked(session, "session").value.reset_state(); });
}

UlnaError* ulna_session_clone(const UlnaSession* session, UlnaSession** clone) {
  return give(clone, "clone", [&] {
    return new UlnaSession{{}, checked(session, "session").value.clone()};
  });
}

UlnaError* ulna_session_for_signature(const UlnaSession* session, const char* signature,
                                      UlnaSession** other) {
  return give(other, "other", [&] {
    const ulna::Session& first = checked(session, "session").value;
    return new UlnaSession{{}, first.for_signature(not_null(signature, "signature"))};
  });
}

UlnaError* ulna_session_model(const UlnaSession* session, UlnaModel** model) {
  return give(model, "model", [&] {
    return new UlnaModel{{}, checked(session, "session").value.model()};
  });
}

UlnaError* ulna_session_acquire(UlnaSession* session) {
  return guarded([&] { checked(session, "session").value.acquire(); });
}

UlnaError* ulna_session_release(UlnaSession* session) {
  return guarded([&] { checked(session, "session").value.release(); });
}

UlnaError* ulna_session_save(const UlnaSession* session, const char* path) {
  return guarded([&] { checked(session, "session").value.save(not_null(path, "path")); });
}

void ulna_session_free(UlnaSession* session) { destroy(session); }
