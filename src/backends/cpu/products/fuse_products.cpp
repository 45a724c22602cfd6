#include "backends/cpu/cost_model.hpp"
#include "backends/cpu/fusion.hpp"
#include "backends/cpu/halves/half_layers.hpp"
#include "backends/cpu/products/pipeline.hpp"
#include "ops/pool.hpp"

namespace ulna::cpu {
namespace {

/// Collects a chain of products, each with its epilogue, and compiles it.
class Chain {
 public:
  Chain(const Neighbours& neighbours, const Target& target)
      : neighbours_(neighbours), target_(target) {}

  void add(const Node& node, const Product& product) {
    LayerSpec& spec = specs_.emplace_back(LayerSpec{product, Epilogue(node.output())});
    fused_.nodes.push_back(&node);
    if (specs_.size() == 1) {
      take_input(spec);
    }
    if (product.is_integer() && !product.input_zero.constant()) {
      spec.input_zero_slot = add_input(fused_.inputs, product.input_zero);
    }
    const Neighbours::Nodes followers =
        neighbours_.chain_after(node.output(), [&](const Node& next, Value) {
          return spec.epilogue.absorb(next, target_, fused_.inputs);
        });
    fused_.nodes.insert(fused_.nodes.end(), followers.begin(), followers.end());
    fused_.output = spec.epilogue.result();
  }

  /// Ends the chain with the max pool that reads its result, if there is one.
  void add_pool() {
    const Node* reader = neighbours_.sole_reader(fused_.output);
    const auto* pool = reader != nullptr ? reader->op.as<op::Pool>() : nullptr;
    if (pool == nullptr || pool->kind != op::PoolKind::max || pool->window.rank() != 2 ||
        pool->window.dilations.count() != 1 || specs_.back().product.is_integer()) {
      return;
    }
    const Geometry shape = geometry_under(pool->window, *reader);
    if (sees_result(shape) && shape.y.always_meets_input() && shape.x.always_meets_input()) {
      pool_ = shape;
      fused_.nodes.push_back(reader);
      fused_.output = reader->output();
    }
  }

  /// Adds the product that reads the chain's result, if there is one that `suits`.
  bool extend(FunctionRef<bool(const Product&)> suits) {
    const Node* reader = neighbours_.sole_reader(fused_.output);
    const std::optional<Product> next = reader != nullptr ? product_of(*reader) : std::nullopt;
    if (!next || next->input != fused_.output || !continues(*next) || !suits(*next)) {
      return false;
    }
    add(*reader, *next);
    return true;
  }

  int length() const { return static_cast<int>(specs_.size()); }
  const Geometry& last_geometry() const { return specs_.back().product.geometry; }

  /// Nothing if a layer has no kernel that is exact.
  std::optional<Fused> compile() {
    if (is_alone() && last_geometry().is_pointwise()) {
      specs_[0].product.geometry.flatten();
    }
    std::vector<LayerPtr> layers;
    for (size_t i = specs_.size(); i-- > 0;) {
      LayerSpec& spec = specs_[i];
      spec.may_choose_input = i > 0 && writes_any_format(specs_[i - 1], spec);
      LayerPtr layer = make_product_layer(spec, i == 0, is_alone(), target_);
      if (!layer) {
        return std::nullopt;
      }
      const StripLayer& added = **layers.insert(layers.begin(), std::move(layer));
      if (spec.may_choose_input) {
        specs_[i - 1].output = added.facts().input;
      } else if (added.facts().input != spec.natural_input()) {
        layers.insert(layers.begin(), make_recoding_layer(spec.natural_input(), added, target_));
      }
    }
    if (builds_halves && target_.precision == Precision::fp16) {
      fused_.half_form = half_chain(specs_, pool_, layers, target_);
    }
    if (pool_) {
      layers.push_back(make_max_pool_layer(*pool_, target_));
    }
    const int in_place_slot = pool_ ? -1 : specs_.back().epilogue.residual_slot();
    fused_.workload = std::make_shared<Pipeline>(std::move(layers), in_place_slot, target_);
    return std::move(fused_);
  }

 private:
  bool is_alone() const { return specs_.size() == 1 && !pool_; }

  void take_input(LayerSpec& spec) {
    const Product& product = spec.product;
    if (product.geometry.is_pointwise() && !product.is_integer()) {
      spec.prologue = Prologue::take(product.input, neighbours_, target_, fused_);
    }
    if (!spec.prologue) {
      fused_.inputs.push_back(product.input);
    }
  }

  /// Whether the next layer sees the same images as the last one wrote.
  bool sees_result(const Geometry& to) const {
    const Geometry& from = last_geometry();
    return from.batch == to.batch && from.y.output == to.y.input && from.x.output == to.x.input;
  }

  bool continues(const Product& next) const {
    return sees_result(next.geometry) && (!next.is_integer() || next.input_zero.constant());
  }

  static bool writes_any_format(const LayerSpec& writer, const LayerSpec& reader) {
    const op::Requantize& output = writer.product.output;
    return writer.product.multipliers && !writer.epilogue.has_block_ops() &&
           reader.natural_input() == ElementFormat{output.dtype, output.zero_point};
  }

  const Neighbours& neighbours_;
  const Target& target_;
  std::vector<LayerSpec> specs_;
  std::optional<Geometry> pool_;
  Fused fused_;
};

/// With its projection, a depthwise layer can only be shared out by lines. That needs enough lines,
/// and weights that stay in the cache from strip to strip.
bool projects_in_strips(const Geometry& depthwise, const Geometry& projection,
                        const Target& target) {
  const int64_t weight_bytes =
      projection.input_channels * projection.output_channels * int64_t{sizeof(float)};
  return projection.is_pointwise() &&
         weight_bytes <= cost::projection_weights.of(target.cache_bytes) &&
         depthwise.batch * depthwise.y.output >=
             cost::least_projected_lines_per_thread * target.threads;
}

/// Whether a product is one row of integers, and too short to share among threads. Staging the row
/// and starting a step are then a good part of its time, and a chain of such products spares both.
bool is_short_row(const Product& product) {
  const Geometry& shape = product.geometry;
  const auto weights = static_cast<double>(shape.input_channels * shape.output_channels);
  return product.is_integer() && shape.is_pointwise() && shape.batch * shape.output_pixels() == 1 &&
         weights / cost::lone_row_bytes_per_cycle < cost::least_task_cycles;
}

}  // namespace

std::optional<Fused> fuse_products(const Node& node, const Neighbours& neighbours,
                                   const Target& target) {
  const std::optional<Product> product = product_of(node);
  if (!product) {
    return std::nullopt;
  }
  Chain chain(neighbours, target);
  chain.add(node, *product);
  if (product->geometry.groups == 1) {
    chain.extend([](const Product& next) { return next.geometry.is_depthwise(); });
  }
  if (chain.last_geometry().is_depthwise()) {
    chain.extend([&](const Product& next) {
      return projects_in_strips(chain.last_geometry(), next.geometry, target);
    });
  } else if (is_short_row(*product)) {
    while (chain.length() < Pipeline::most_layers && chain.extend(&is_short_row)) {
    }
  }
  // A network's first layer has the largest result, and is too thin for Winograd.
  if (chain.length() == 1 && product->geometry.groups == 1 &&
      product->geometry.input_channels <= 4) {
    chain.add_pool();
  }
  if (std::optional<Fused> fused = chain.compile(); fused || chain.length() == 1) {
    return fused;
  }
  Chain alone(neighbours, target);
  alone.add(node, *product);
  return alone.compile();
}

}  // namespace ulna::cpu
