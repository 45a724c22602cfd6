#include <algorithm>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "commands.hpp"
#include "inputs.hpp"
#include "session.hpp"
#include "support/dot.hpp"
#include "support/json.hpp"
#include "using_support.hpp"

namespace ulna::cli {
namespace {

struct Census {
  struct Share {
    int64_t count = 0;
    int64_t multiply_adds = 0;
  };

  explicit Census(const Outline& outline) {
    std::set<size_t> constants;
    for (const Outline::Node& node : outline.nodes) {
      for (Share* share : {&by_op[node.op], &total}) {
        ++share->count;
        share->multiply_adds += node.multiply_adds;
      }
      for (const size_t input : node.inputs) {
        const auto& [type, is_constant] = outline.tensors[input];
        if (is_constant && type && constants.insert(input).second) {
          weight_count += type->shape.count();
          weight_bytes += type->byte_size();
        }
      }
      for (const size_t output : node.outputs) {
        is_complete &= outline.tensors[output].type.has_value();
      }
    }
  }

  std::map<std::string, Share> by_op;
  Share total;
  int64_t weight_count = 0;
  size_t weight_bytes = 0;
  /// Whether every layer's shapes are known, and so its multiply-adds.
  bool is_complete = true;
};

std::string port_text(const TensorInfo& info) {
  std::string text = format("{}: {}", info.name, type_text(info));
  if (const auto& quantization = info.quantization;
      quantization && quantization->scales.size() == 1) {
    text += format(", scale {}, zero point {}", number_text(quantization->scales[0]),
                   quantization->zero_points[0]);
  } else if (quantization) {
    text += format(", {} scales along axis {}", quantization->scales.size(), quantization->axis);
  }
  return text;
}

void print_metadata(const Metadata& metadata) {
  constexpr size_t longest = 300;
  for (const auto& [name, text] : metadata.properties) {
    std::string line = text.substr(0, longest);
    std::replace(line.begin(), line.end(), '\n', ' ');
    print_row(name, text.size() > longest ? line + "..." : line);
  }
  for (const auto& [input, by] : metadata.normalization) {
    print_row("normalise", format("{}: mean {}, deviation {}", input,
                                  numbers_text({by.mean.begin(), by.mean.end()}),
                                  numbers_text({by.deviation.begin(), by.deviation.end()})));
  }
  for (const auto& [input, rate] : metadata.sample_rates) {
    print_row("sample rate", format("{}: {} Hz", input, rate));
  }
  for (const auto& [output, text] : metadata.labels) {
    print_row("labels", format("{}: {} lines", output, split(trim(text), '\n').size()));
  }
}

void print_summary(const Model& model, const Census& census) {
  print_metadata(metadata_of(model));
  for (const TensorInfo& input : model.inputs()) {
    print_row("input", port_text(input));
  }
  for (const TensorInfo& output : model.outputs()) {
    print_row("output", port_text(output));
  }
  print_row("weights", format("{} values, {}", count_text(census.weight_count),
                              bytes_text(census.weight_bytes)));
  print_row("MACs", count_text(census.total.multiply_adds) +
                        (census.is_complete ? "" : " or more: some shapes are not known"));
  print_row("operators", std::to_string(census.total.count));
  for (const auto& [op, share] : census.by_op) {
    const std::string line = format("{:>11} {}", share.count, op);
    print(share.multiply_adds == 0
              ? line
              : format("{:<40} {:>9} MACs", line, count_text(share.multiply_adds)));
  }
}

Json ports_json(const std::vector<TensorInfo>& infos) {
  Json list = Json::array();
  for (const TensorInfo& info : infos) {
    Json shape = info.has_rank ? Json::array() : Json();
    for (const int64_t dim : info.has_rank ? info.shape : Shape()) {
      shape.push_back(dim == Shape::open ? Json() : Json(dim));
    }
    list.push_back({{"name", info.name}, {"dtype", to_string(info.dtype)}, {"shape", shape}});
    if (!info.dimension_names.empty()) {
      Json& names = list.back()["dimension_names"] = Json(shape.size(), Json());
      for (const auto& [axis, name] : info.dimension_names) {
        names[axis] = name;
      }
    }
    if (const std::optional<Quantization>& quantization = info.quantization) {
      list.back()["quantization"] = {{"scales", quantization->scales},
                                     {"zero_points", quantization->zero_points},
                                     {"axis", quantization->axis}};
    }
  }
  return list;
}

Json metadata_json(const Metadata& metadata) {
  Json normalization = Json::object();
  for (const auto& [input, by] : metadata.normalization) {
    normalization[input] = {{"mean", by.mean}, {"deviation", by.deviation}};
  }
  return {{"properties", metadata.properties},
          {"normalization", normalization},
          {"sample_rates", metadata.sample_rates},
          {"labels", metadata.labels}};
}

Json summary_json(const Model& model, const Census& census) {
  Json operators = Json::object();
  for (const auto& [op, share] : census.by_op) {
    operators[op] = {{"count", share.count}, {"macs", share.multiply_adds}};
  }
  return {{"inputs", ports_json(model.inputs())},
          {"outputs", ports_json(model.outputs())},
          {"operators", operators},
          {"macs", census.total.multiply_adds},
          {"macs_are_complete", census.is_complete},
          {"weight_count", census.weight_count},
          {"weight_bytes", census.weight_bytes},
          {"metadata", metadata_json(metadata_of(model))}};
}

/// At the sizes that the most shapes follow from: they stop at a layer that the sizes do not suit.
Outline outline_at_guessed_sizes(const Model& model, const ShapesByName& given) {
  std::vector<TensorInfo> open = model.inputs();
  std::erase_if(open, std::not_fn(has_open_shape));
  const auto unknown_shapes = [](const Outline& outline) {
    return std::ranges::count_if(outline.tensors, [](const auto& tensor) { return !tensor.type; });
  };
  Outline best = model.outline();
  if (open.empty()) {
    return best;
  }
  std::string remark = "open dimensions get their default sizes; --shape sets them";
  for (const ShapesByName& guess : guess_shapes(open, given)) {
    if (Census(best).is_complete) {
      break;
    }
    if (Outline outline = model.outline(guess); unknown_shapes(outline) < unknown_shapes(best)) {
      best = std::move(outline);
      remark = "open dimensions were guessed, as with " + as_flags(guess, open);
    }
  }
  note(remark);
  if (!Census(best).is_complete) {
    note("if shapes are unknown because the guessed sizes do not suit the model, give --shape");
  }
  return best;
}

Outline outline_for(const InspectFlags& flags, const Model& model) {
  if (flags.optimized) {
    Session session = load_session(flags.job, model);
    plan_for_inputs(session, flags.job, model);
    return session.outline();
  }
  return outline_at_guessed_sizes(model, shapes_by_name(flags.job.inputs.shapes, model.inputs()));
}

}  // namespace

void inspect(const InspectFlags& flags) {
  const Model model = read_model(flags.job);
  const Outline outline = outline_for(flags, model);
  if (flags.dot) {
    print(dot_of(outline, model));
  } else if (flags.job.json) {
    print_json(summary_json(model, Census(outline)));
  } else {
    print_summary(model, Census(outline));
  }
}

}  // namespace ulna::cli
