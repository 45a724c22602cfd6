#include <utility>

#include "handles.hpp"

using namespace ulna::c;

namespace {

void set_limit(ulna::Limits& limits, int32_t limit, int64_t value) {
  switch (enumerator(limit, ULNA_LIMIT_RUN_WORK, "limit")) {
    case ULNA_LIMIT_TENSOR_BYTES:
      limits.tensor_bytes = value;
      break;
    case ULNA_LIMIT_TOTAL_BYTES:
      limits.total_bytes = value;
      break;
    case ULNA_LIMIT_NODES:
      limits.nodes = value;
      break;
    case ULNA_LIMIT_NESTING:
      if (!std::in_range<int>(value)) {
        refuse("value", "is out of range for the limit nesting");
      }
      limits.nesting = static_cast<int>(value);
      break;
    case ULNA_LIMIT_LOOP_ITERATIONS:
      limits.loop_iterations = value;
      break;
    case ULNA_LIMIT_FOLDING_WORK:
      limits.folding_work = value;
      break;
    case ULNA_LIMIT_RUN_WORK:
      limits.run_work = value;
      break;
  }
}

}  // namespace

UlnaError* ulna_model_options_create(UlnaModelOptions** options) {
  return create(options, "options");
}

UlnaError* ulna_model_options_set_signature(UlnaModelOptions* options, const char* signature) {
  return guarded([&] { settings(options).signature = not_null(signature, "signature"); });
}

UlnaError* ulna_model_options_set_external_data_dir(UlnaModelOptions* options, const char* path) {
  return guarded([&] { settings(options).external_data_dir = not_null(path, "path"); });
}

UlnaError* ulna_model_options_set_limit(UlnaModelOptions* options, int32_t limit, int64_t value) {
  return guarded([&] { set_limit(settings(options).limits, limit, value); });
}

UlnaError* ulna_model_options_set_use_prepared(UlnaModelOptions* options, bool use_prepared) {
  return guarded([&] { settings(options).use_prepared = use_prepared; });
}

UlnaError* ulna_model_options_set_trust_programs(UlnaModelOptions* options, bool trust_programs) {
  return guarded([&] { settings(options).trust_programs = trust_programs; });
}

UlnaError* ulna_model_options_set_map_file(UlnaModelOptions* options, bool map_file) {
  return guarded([&] { settings(options).map_file = map_file; });
}

UlnaError* ulna_model_options_set_input_shape(UlnaModelOptions* options, const char* name,
                                              int32_t rank, const int64_t* shape) {
  return guarded([&] {
    settings(options).input_shapes.insert_or_assign(not_null(name, "name"),
                                                    shape_from_c(rank, shape));
  });
}

void ulna_model_options_free(UlnaModelOptions* options) { destroy(options); }

UlnaError* ulna_model_from_file(const char* path, const UlnaModelOptions* options,
                                UlnaModel** model) {
  return give(model, "model", [&] {
    return new UlnaModel{
        {}, ulna::Model::from_file(not_null(path, "path"), settings_or_defaults(options))};
  });
}

UlnaError* ulna_model_from_bytes(const void* bytes, size_t size, const UlnaModelOptions* options,
                                 UlnaModel** model) {
  return give(model, "model", [&] {
    const auto contents = array_of(static_cast<const std::byte*>(bytes), size, "bytes");
    return new UlnaModel{{}, ulna::Model::from_bytes(contents, settings_or_defaults(options))};
  });
}

UlnaError* ulna_model_from_borrowed_bytes(const void* bytes, size_t size,
                                          const UlnaModelOptions* options, UlnaModel** model) {
  return give(model, "model", [&] {
    const auto contents = array_of(static_cast<const std::byte*>(bytes), size, "bytes");
    const std::shared_ptr<const void> caller(bytes, [](const void*) {});
    return new UlnaModel{{},
                         ulna::Model::from_bytes(contents, settings_or_defaults(options), caller)};
  });
}

UlnaError* ulna_model_input_count(const UlnaModel* model, size_t* count) {
  return give(count, "count", [&] { return checked(model, "model").inputs.size(); });
}

UlnaError* ulna_model_input(const UlnaModel* model, size_t index, const UlnaTensorInfo** info) {
  return give(info, "info", [&] { return &item(checked(model, "model").inputs, index); });
}

UlnaError* ulna_model_output_count(const UlnaModel* model, size_t* count) {
  return give(count, "count", [&] { return checked(model, "model").outputs.size(); });
}

UlnaError* ulna_model_output(const UlnaModel* model, size_t index, const UlnaTensorInfo** info) {
  return give(info, "info", [&] { return &item(checked(model, "model").outputs, index); });
}

void ulna_model_free(UlnaModel* model) { destroy(model); }
