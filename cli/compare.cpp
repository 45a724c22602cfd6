#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "layer_log.hpp"
#include "nans.hpp"
#include "session.hpp"
#include "support/files.hpp"
#include "support/json.hpp"
#include "support/npy.hpp"
#include "support/progress.hpp"
#include "support/values.hpp"
#include "using_support.hpp"

namespace ulna::cli {
namespace {

struct Difference {
  std::string name;
  std::string op;
  /// The L2 norm of the difference over that of the baseline. Infinite if the types differ, or
  /// where only one of them is a number.
  double relative = 0;
  /// In stored units.
  double largest = 0;
  bool is_close = true;
  int64_t count = 0;
  int64_t nans = 0;
  int64_t baseline_nans = 0;

  /// NaNs in the same places are equal, but with nothing else there is nothing to agree on.
  bool is_all_nan() const { return count > 0 && nans == count && baseline_nans == count; }
  bool agrees() const { return is_close && !is_all_nan(); }
};

struct Comparison {
  std::vector<Difference> outputs;
  std::optional<Difference> first_layer;
  bool has_layers = false;
  std::optional<NanSource> nan_source;

  bool is_close() const { return std::ranges::all_of(outputs, &Difference::is_close); }
  bool agrees() const { return std::ranges::all_of(outputs, &Difference::agrees); }
};

/// Integer ops give the same bytes on every backend.
double tolerance_for(DataType dtype, const CompareFlags& flags) {
  const auto is_in = [&](Precision precision, DataType type) {
    return flags.job.session.precision == precision || flags.against_precision == precision ||
           dtype == type;
  };
  const bool in_halves = is_in(Precision::fp16, DataType::float16);
  const bool in_bfloats = is_in(Precision::bf16, DataType::bfloat16);
  // A bfloat16 has three bits fewer than a half.
  const double for_floats = in_bfloats ? 8e-2 : (in_halves ? 1e-2 : 1e-4);
  return flags.tolerance.value_or(is_float(dtype) ? for_floats : 0);
}

Difference measure(const LayerResult& result, const Tensor& baseline, const CompareFlags& flags) {
  const Tensor& tensor = result.tensor;
  Difference difference{
      result.layer,       result.op,           INFINITY, INFINITY, false, tensor.shape().count(),
      count_nans(tensor), count_nans(baseline)};
  if (tensor.dtype() != baseline.dtype() || tensor.shape() != baseline.shape()) {
    return difference;
  }
  const std::vector<Exact> got = real_values<Exact>(tensor, std::nullopt);
  const std::vector<Exact> expected = real_values<Exact>(baseline, std::nullopt);
  double squared_error = 0;
  double squared_norm = 0;
  double largest = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    const bool is_same = got[i] == expected[i] || (std::isnan(got[i]) && std::isnan(expected[i]));
    const double gap = is_same ? 0 : static_cast<double>(std::abs(got[i] - expected[i]));
    largest = std::isnan(gap) ? INFINITY : std::max(largest, gap);
    squared_error += std::isnan(gap) ? INFINITY : gap * gap;
    squared_norm += std::isfinite(expected[i]) ? static_cast<double>(expected[i] * expected[i]) : 0;
  }
  difference.relative = squared_error == 0 ? 0 : std::sqrt(squared_error / squared_norm);
  difference.largest = largest;
  difference.is_close = difference.relative <= tolerance_for(tensor.dtype(), flags);
  return difference;
}

/// What the model's results are held against: another session's, or saved ones.
class Baseline {
 public:
  Baseline(const CompareFlags& flags, const Model& model, const Inputs& inputs)
      : job_(flags.job), saved_(flags.saved), model_(model), inputs_(inputs) {
    const bool is_other_precision = flags.against_precision != flags.job.session.precision;
    if (!flags.against.empty()) {
      job_.session.backends = flags.against;
    } else if (!is_other_precision) {
      job_.session.backends = {"reference"};
    }
    job_.session.precision = flags.against_precision;
  }

  std::string name() const { return saved_.value_or(name_of(job_)); }

  static std::string name_of(const ModelJob& job) {
    return format("{} in {}", join(job.session.backends, ","),
                  precision_name(job.session.precision));
  }

  std::vector<Tensor> outputs() const {
    if (saved_) {
      return read_arrays(output_paths(*saved_, model_.outputs()));
    }
    const Results results = load_session(job_, model_).run(inputs_.list());
    return {results.begin(), results.end()};
  }

  /// Those that match the given ones, as far as there are any.
  std::vector<Tensor> layers(const std::vector<LayerResult>& own) const {
    if (saved_) {
      std::vector<std::string> paths = layer_paths(*saved_, own);
      const auto is_missing = [](const std::string& path) {
        return access(path.c_str(), F_OK) != 0;
      };
      paths.erase(std::find_if(paths.begin(), paths.end(), is_missing), paths.end());
      return read_arrays(paths);
    }
    std::vector<Tensor> tensors;
    for (const LayerResult& result : run_by_layer(job_, model_, inputs_)) {
      tensors.push_back(result.tensor);
    }
    return tensors;
  }

 private:
  static std::vector<Tensor> read_arrays(const std::vector<std::string>& paths) {
    std::vector<Tensor> tensors;
    for (const std::string& path : paths) {
      const std::string contents = read_file(path);
      tensors.push_back(about_file(path, [&] {
        refuse_failed_download(contents);
        return decode_npy(contents);
      }));
    }
    return tensors;
  }

  ModelJob job_;
  std::optional<std::string> saved_;
  const Model& model_;
  const Inputs& inputs_;
};

std::vector<Tensor> first_outputs(const ModelJob& job, const Model& model, Inputs& inputs) {
  Session session = load_session(job, model);
  std::vector<Tensor> outputs;
  inputs.first_run([&] {
    const Results results = session.run(inputs.list());
    outputs.assign(results.begin(), results.end());
  });
  return outputs;
}

Comparison compare_with(const Baseline& baseline, const CompareFlags& flags, const Model& model,
                        Inputs& inputs) {
  Comparison comparison;
  show_progress("comparing", 0, 4);
  const std::vector<Tensor> results = first_outputs(flags.job, model, inputs);
  show_progress("comparing", 1, 4);
  const std::vector<Tensor> expected = baseline.outputs();
  for (size_t i = 0; i < results.size(); ++i) {
    comparison.outputs.push_back(
        measure({model.outputs()[i].name, "", results[i]}, expected[i], flags));
  }
  const bool has_nans = std::ranges::any_of(comparison.outputs, &Difference::nans);
  if (comparison.is_close() && !has_nans) {
    return comparison;
  }
  show_progress("comparing", 2, 4);
  std::vector<LayerResult> layers = run_by_layer(flags.job, model, inputs);
  if (has_nans) {
    comparison.nan_source.emplace(inputs, layers);
  }
  if (comparison.is_close()) {
    return comparison;
  }
  show_progress("comparing", 3, 4);
  const std::vector<Tensor> expected_layers = baseline.layers(layers);
  comparison.has_layers = !expected_layers.empty();
  layers.erase(layers.begin() + std::min(std::ssize(layers), std::ssize(expected_layers)),
               layers.end());
  for (size_t i = 0; i < layers.size(); ++i) {
    if (const Difference difference = measure(layers[i], expected_layers[i], flags);
        !difference.is_close) {
      comparison.first_layer = difference;
      break;
    }
  }
  if (!has_nans && comparison.has_layers &&
      std::ranges::any_of(comparison.outputs, &Difference::baseline_nans)) {
    for (size_t i = 0; i < layers.size(); ++i) {
      layers[i].tensor = expected_layers[i];
    }
    comparison.nan_source.emplace(inputs, layers);
  }
  return comparison;
}

std::string difference_text(const Difference& difference) {
  return format("relative error {:.2g}, largest difference {:.3g}", difference.relative,
                difference.largest);
}

void print_comparison(const Comparison& comparison) {
  for (const Difference& output : comparison.outputs) {
    if (!output.is_all_nan()) {
      print_row(output.agrees() ? "agrees" : "differs",
                format("{}: {}", output.name, difference_text(output)));
    }
    if (output.nans > 0 || output.baseline_nans > 0) {
      print_row("NaN", format("{}, against {}", nans_text(output.name, output.nans, output.count),
                              output.baseline_nans));
    }
  }
  if (comparison.nan_source) {
    comparison.nan_source->print();
  }
  if (const std::optional<Difference>& first = comparison.first_layer) {
    print_row("first layer",
              format("'{}' ({}): {}", first->name, first->op, difference_text(*first)));
  } else if (!comparison.is_close()) {
    print_row("first layer", comparison.has_layers
                                 ? "none when each runs alone, so layers that are fused differ"
                                 : "unknown; save the layers too, with `ulna run --layers`");
  }
}

Json to_json(const Difference& difference) {
  return {{"name", difference.name},
          {"agrees", difference.agrees()},
          {"relative_error", difference.relative},
          {"largest_difference", difference.largest},
          {"nan_count", difference.nans},
          {"baseline_nan_count", difference.baseline_nans}};
}

Json to_json(const Comparison& comparison) {
  Json report{
      {"agrees", comparison.agrees()}, {"outputs", Json::array()}, {"first_layer", nullptr}};
  for (const Difference& output : comparison.outputs) {
    report["outputs"].push_back(to_json(output));
  }
  if (comparison.first_layer) {
    report["first_layer"] = to_json(*comparison.first_layer);
    report["first_layer"]["op"] = comparison.first_layer->op;
  }
  NanSource::add_to(report, comparison.nan_source);
  return report;
}

}  // namespace

void compare(const CompareFlags& flags) {
  const Model model = read_model(flags.job);
  Inputs inputs(model, metadata_of(model), flags.job.inputs, Missing::make_up);
  const Baseline baseline(flags, model, inputs);
  const Comparison comparison = compare_with(baseline, flags, model, inputs);
  if (flags.job.json) {
    print_json(to_json(comparison));
  } else {
    print(format("{} against {}", Baseline::name_of(flags.job), baseline.name()));
    print_comparison(comparison);
  }
  if (!comparison.agrees()) {
    refuse("{}", comparison.is_close() ? "an output is all NaN, so there is nothing to compare"
                                       : "the outputs differ");
  }
}

}  // namespace ulna::cli
