#include <algorithm>

#include "backends/opencl/hopper.hpp"
#include "backends/opencl/layers/schemes.hpp"
#include "backends/opencl/weight_image.hpp"
#include "base/arithmetic.hpp"

// From a GEMM's schemes to their launches. kernels/gemm.cl has the overview.

namespace ulna::opencl {
namespace {

using enum Family;

/// What every device takes.
constexpr size_t most_argument_bytes = 1024;

struct GemmProblem : Gemm {
  Parameters product;
  JobBuilder* builder;
  Parameters w_image = weight_image(w, builder->target().device, builder->traits());
};

/// Whether it takes a desktop GPU some tens of microseconds or more, even in halves. The last few
/// percent of its speed then count for more than the time for building and launching it.
bool is_long(const Gemm& gemm) {
  constexpr int64_t most_results = int64_t{1} << 22;
  constexpr int64_t most_multiplications = int64_t{1} << 32;
  const int64_t results = gemm.batches * gemm.rows * gemm.columns;
  return results > most_results || results * gemm.depth > most_multiplications;
}

/// What both the product and the joining of its splits take.
Parameters result_parameters(const GemmProblem& gemm) {
  return Parameters()
      .append(gemm.product)
      .size("rows", gemm.rows)
      .size("columns", gemm.columns)
      .size("y_stride", gemm.columns * (gemm.is_grouped ? gemm.batches : 1))
      .size("y_batch", gemm.columns * (gemm.is_grouped ? 1 : gemm.rows))
      .size("channel_batch", gemm.channel_batch);
}

/// The last is named as its kernel is.
std::vector<std::string_view> files_of(Family family, Arithmetic arithmetic) {
  std::vector<std::string_view> files{"sums", "window", "gemm"};
  const auto add = [&](std::initializer_list<std::string_view> more) {
    files.insert(files.end(), more);
  };
  const auto add_stages = [&] { add({"async_copy", "gemm_feed", "gemm_stages", "gemm_tickets"}); };
  if (family == direct) {
    constexpr std::string_view inner_loops[] = {"gemm_run", "gemm_run_halves", "gemm_run_bytes"};
    add({"gemm_weights", inner_loops[static_cast<size_t>(arithmetic)], "gemm_direct"});
  } else if (family == tiled) {
    add({"gemm_tiled_layout"});
    add_stages();
    add({"gemm_exit", "gemm_tiled"});
  } else if (family == tensor) {
    add({"tensor_cores", "gemm_tensor_layout"});
    add_stages();
    add({"gemm_exit", "gemm_tensor"});
  } else {
    add({"tensor_cores", "warpgroups", "gemm_warpgroup_layout"});
    add_stages();
    add({"gemm_warpgroup"});
  }
  return files;
}

/// All but x and the result.
Launch product_launch(const GemmProblem& gemm, const Scheme& scheme) {
  const Tiling& tiling = scheme.tiling;
  const std::vector<std::string_view> files = files_of(tiling.family, gemm.arithmetic);
  Launch launch(files.back(), files, scheme.tiles(gemm) * scheme.splits, tiling.group_size());
  launch.is_long = is_long(gemm);
  if (tiling.family == tiled) {
    launch.define("X_VECTOR", tiling.turns_x ? 1 : 4)
        .define("ASYNC", gemm.builder->traits().has_inline_ptx &&
                             gemm.x.storage == DataType::float32 &&
                             gemm.w.storage == DataType::float32);
  } else if (tiling.family != direct) {
    launch.define("X_VECTOR", gemm.run % 8 == 0 ? 8 : 4).define("ASYNC");
  }
  if (tiling.family == warpgroup) {
    launch.append(warpgroup_parameters({tiling.tile_n}));
  }
  if (gemm.arithmetic == Arithmetic::halves) {
    launch.define("HALF_SUMS");
  } else if (gemm.arithmetic == Arithmetic::bytes) {
    const ByteDots dots = gemm.builder->traits().byte_dots;
    launch.define("ARM_DOTS", dots == ByteDots::arm)
        .define("KHRONOS_DOTS", dots == ByteDots::khronos)
        .define("FLIP", gemm.x.storage != gemm.w.storage ? 0x80 : 0);
  }
  if (gemm.w_zeros) {
    launch.reads("w_zeros", gemm.w_zeros);
  }
  launch.append(result_parameters(gemm))
      .append(gemm.window)
      .append(gemm.w_image)
      .define("TILE_M", tiling.tile_m)
      .define("TILE_N", tiling.tile_n)
      .define("TILE_K", tiling.tile_k)
      .define("ITEM_M", tiling.item_m)
      .define("ITEM_N", tiling.item_n)
      .define("SLICES", tiling.slices)
      .define("STAGES", tiling.stages)
      .define("COMPACT", !launch.is_long)
      .define("LONG_SUMS", scheme.has_long_sums(gemm))
      .reads("w", gemm.w)
      .size("depth", gemm.depth)
      .size("w_stride", gemm.w_stride())
      .size("x_batch", gemm.x_batch)
      .size("w_batch", gemm.w_batch)
      .size("split_depth", scheme.split_depth(gemm))
      .divisor("splits", scheme.splits)
      .divisor("row_tiles", ceil_div(gemm.rows, scheme.tile_rows))
      .divisor("column_tiles", ceil_div(gemm.columns, tiling.tile_n));
  return launch;
}

Launches launches_for(const GemmProblem& gemm, const Scheme& scheme, const Epilogue& epilogue) {
  Launch product = product_launch(gemm, scheme);
  product.reads("x", gemm.x);
  if (scheme.splits == 1 && !scheme.takes_tickets) {
    epilogue.attach_to(product);
    return {product};
  }
  const int64_t count = gemm.batches * gemm.rows * gemm.w_stride();
  const Operand partial =
      gemm.builder->scratch(gemm.sum, scheme.splits > 1 ? scheme.splits * count : 1);
  product.writes("partial", partial).size("batches", gemm.batches);
  if (scheme.takes_tickets) {
    epilogue.attach_to(product);
    product.writes("tickets", gemm.builder->tickets(most_split_groups_per_unit *
                                                    gemm.builder->traits().compute_units));
    return {product};
  }

  const int group_size = gemm.builder->traits().usual_group_size();
  Launch join("gemm_join", {"sums", "gemm", "gemm_join"}, ceil_div(count / 4, group_size),
              group_size);
  join.append(result_parameters(gemm))
      .reads("partial", partial)
      .size("count", count)
      .size("split_count", scheme.splits)
      .divisor("partial_rows", gemm.rows)
      .divisor("partial_columns", gemm.w_stride());
  epilogue.attach_to(join);
  return {product, join};
}

/// What a GEMM's program depends on, but for the scheme and the feeder.
Hash form_of(const GemmProblem& gemm, const Epilogue& epilogue) {
  Launch launch("", {}, 1, 1);
  epilogue.attach_to(launch);
  launch.append(gemm.product).append(gemm.window).reads("x", gemm.x).reads("w", gemm.w);
  return launch.macro_hash().add(gemm.run % 8 == 0).add(is_long(gemm));
}

std::optional<Forecast> forecast_of(const GemmProblem& gemm, const Scheme& scheme, Hash form) {
  const Traits& traits = gemm.builder->traits();
  if (!scheme.tiling.is_default || !is_in_microseconds(scheme, gemm, traits)) {
    return std::nullopt;
  }
  // Beyond one, the number of splits is only an argument, as are a tile's rows.
  Scheme kind = scheme;
  kind.tile_rows = scheme.tiling.tile_m;
  kind.splits = scheme.splits > 1 || scheme.takes_tickets ? 2 : 1;
  return Forecast{estimate(scheme, gemm, traits),
                  Hash::Bucket()(form.add(kind.name()).add(scheme.has_long_sums(gemm)))};
}

/// The job before, if it computes x and nothing else that the product and its epilogue need.
const Job* feeder_of(const GemmProblem& gemm, const Epilogue& epilogue) {
  const std::vector<Job>& jobs = gemm.builder->jobs;
  if (jobs.empty() || !jobs.back().feeder) {
    return nullptr;
  }
  const Job& job = jobs.back();
  const bool is_x = job.epilogue.output().tensor == gemm.x.tensor && !gemm.has_window() &&
                    job.feeder->row_length == gemm.depth &&
                    job.result.count() == gemm.rows * gemm.depth;
  return is_x && gemm.w.tensor != gemm.x.tensor && !epilogue.reads(gemm.x) ? &job : nullptr;
}

/// `is_shared` says whether other kernels read x too.
Launch fed_launch(GemmProblem gemm, const Scheme& scheme, const Feeder& feeder, bool is_shared,
                  const Epilogue& epilogue) {
  const Tiling& tiling = scheme.tiling;
  const int64_t copies = gemm.batches * ceil_div(gemm.columns, tiling.tile_n);
  gemm.x_batch = gemm.rows * gemm.depth;
  Launch launch = product_launch(gemm, scheme);
  launch.writes("x", gemm.builder->scratch(gemm.x.storage, copies * gemm.x_batch));
  if (is_shared) {
    launch.writes("shared_x", gemm.x).size("copies", copies);
  }
  Launch feeding = feeder.launch(scheme.tile_rows, tiling.group_size());
  feeding.define("FEEDS").size("fed_rows", scheme.tile_rows);
  launch.embed(std::move(feeding));
  epilogue.attach_to(launch);
  return launch;
}

}  // namespace

Launches launches_of_floats(const Gemm& gemm, const Operand& y, JobBuilder& builder) {
  Epilogue epilogue(gemm.sum, width_for(gemm.columns));
  epilogue.store_in(y);
  return launches_for({gemm, Parameters().define("SUM", type_name(gemm.sum)), &builder},
                      schemes_for(gemm, false, false, builder.traits())[0], epilogue);
}

void add_gemm(const Gemm& gemm, const Product& product, JobBuilder& builder,
              const std::optional<Rival>& rival) {
  const auto problem =
      std::make_shared<GemmProblem>(GemmProblem{gemm, product.parameters(), &builder});
  const Epilogue epilogue = product.complete_epilogue(width_for(gemm.columns), true);
  // What stays in float32 is there for its range or its precision.
  if (builder.traits().sums_in_halves() && builder.target().precision == Precision::fp16 &&
      gemm.x.storage == DataType::float16 && epilogue.output().storage == DataType::float16) {
    problem->arithmetic = Arithmetic::halves;
  }
  const auto schemes_if = [&](bool can_be_fed) {
    return schemes_for(*problem, product.uses_tensor_cores(), can_be_fed, builder.traits());
  };
  const Job* feeder = feeder_of(*problem, epilogue);
  problem->most_held_by_feeder = feeder != nullptr ? feeder->feeder->most_held : 0;
  problem->feeder_takes_any_rows = feeder != nullptr && feeder->feeder->takes_any_rows;
  const Hash form = form_of(*problem, epilogue);
  const Hash fed_form =
      feeder != nullptr ? Hash(form).add(feeder->feeder->launch(1, 1).macro_hash()) : form;
  const auto variant_of = [&](const Scheme& scheme) -> Variant {
    const auto forecast = forecast_of(*problem, scheme, scheme.is_fed ? fed_form : form);
    if (!scheme.is_fed) {
      return {scheme.name(),
              [=](const Epilogue& end) { return launches_for(*problem, scheme, end); }, false,
              forecast};
    }
    const bool is_shared = builder.has_other_readers(feeder->result);
    const auto launches = [=, form = *feeder->feeder](const Epilogue& end) {
      return Launches{fed_launch(*problem, scheme, form, is_shared, end)};
    };
    return {scheme.name(), launches, true, forecast};
  };

  std::string description = format("gemm {} {}x[{}x{}x{}]{}", gemm.x.storage, gemm.batches,
                                   gemm.rows, gemm.columns, gemm.depth, gemm.window_description);
  std::vector<Scheme> schemes = schemes_if(feeder != nullptr);
  if (const auto fed = std::ranges::find_if(schemes, &Scheme::is_fed); fed != schemes.end()) {
    if (variant_of(*fed).launches(epilogue)[0].argument_bytes() <= most_argument_bytes) {
      description += format(" after {}", feeder->description);
    } else {
      schemes = schemes_if(false);
    }
  }
  std::vector<Variant> variants;
  variants.reserve(schemes.size());
  std::ranges::transform(schemes, std::back_inserter(variants), variant_of);
  for (size_t i = 0; i < variants.size(); ++i) {
    if (std::optional<Forecast>& forecast = variants[i].forecast) {
      forecast->is_like_default =
          schemes[i].tiling == schemes[0].tiling && schemes[i].splits == schemes[0].splits;
    }
  }
  if (rival && !schemes.empty()) {
    const bool wins = rival->time < estimate(schemes[0], *problem, builder.traits());
    variants.insert(wins ? variants.begin() : variants.end(), rival->variant);
  }
  builder.add(std::move(description), epilogue, std::move(variants));
}

}  // namespace ulna::opencl
