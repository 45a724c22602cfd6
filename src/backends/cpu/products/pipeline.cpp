#include "backends/cpu/products/pipeline.hpp"

#include "backends/cpu/cost_model.hpp"
#include "base/arithmetic.hpp"

namespace ulna::cpu {
namespace {

constexpr auto alignment = static_cast<int64_t>(default_alignment);

/// One of `parts` nearly equal parts of `count` items, cut at multiples of `granule`.
Range granular_part(int64_t count, int64_t granule, int64_t part, int64_t parts) {
  if (parts == 1) {
    return {0, count};
  }
  const Range granules = part_of(ceil_div(count, granule), part, parts);
  return {granules.begin * granule, std::min(count, granules.end * granule)};
}

/// The size, at most `limit` and a multiple of `granule`, that cuts `count` most evenly.
int64_t even_size(int64_t count, int64_t limit, int64_t granule) {
  const int64_t granules = ceil_div(count, granule);
  return ceil_div(granules, ceil_div(granules, std::max<int64_t>(1, limit / granule))) * granule;
}

int64_t image_bytes(const WindowAxis& y, const WindowAxis& x, int64_t pixel_bytes) {
  return y.input * x.input * pixel_bytes;
}

}  // namespace

/// One walk down a band, for one range of channels.
class Pipeline::BandRun {
 public:
  BandRun(const Pipeline& pipeline, int64_t image, Range band, Range channels,
          const Workspace& space)
      : pipeline_(pipeline), image_(image), scratch_(space.scratch), call_(space.call) {
    const int last = static_cast<int>(pipeline.layers_.size()) - 1;
    int64_t first_line = band.begin;
    for (int i = last; i >= 0; --i) {
      const StripLayer::Facts& facts = pipeline.layers_[i]->facts();
      const Geometry& shape = facts.geometry;
      const int64_t element = facts.output.element_bytes();
      channels_[i] =
          pipeline.splits_channels_ || i == last ? channels : Range{0, shape.output_channels};
      const int64_t pixel = i == last ? space.output_pixel_bytes : channels_[i].size() * element;
      ImageLines& output = images_[i + 1];
      output = {nullptr, pixel, shape.x.output * pixel};
      if (i == last) {
        output.data =
            call_.output() + image * shape.output_pixels() * pixel + channels.begin * element;
      } else {
        output.data = scratch_ + pipeline.rings_[i].offset;
        output.origin = first_line;
        output.slots = pipeline.rings_[i].slots;
      }
      next_line_[i] = first_line;
      first_line = shape.y.inside(shape.y.reach({first_line, band.end})).begin;
    }
    const StripLayer::Facts& first = pipeline.first();
    const int64_t element = first.input.element_bytes();
    const int64_t pixel = first.geometry.input_channels * element;
    const int64_t offset = image * image_bytes(first.geometry.y, first.geometry.x, pixel) +
                           (first.channelwise ? channels_[0].begin * element : 0);
    images_[0] = {const_cast<std::byte*>(call_.input(0)) + offset, pixel,
                  first.geometry.x.input * pixel};
  }

  /// Has a layer compute the lines that it has not yet, up to `lines.end`.
  void produce(int index, Range lines) {
    const StripLayer& layer = *pipeline_.layers_[index];
    const Geometry& shape = layer.facts().geometry;
    const ImageLines& output = images_[index + 1];
    for (int64_t begin = std::max(lines.begin, next_line_[index]); begin < lines.end;) {
      const int64_t until_wrap = output.slots - output.slot_of(begin);
      const Range strip{begin, begin + std::min(lines.end - begin, until_wrap)};
      if (index > 0) {
        produce(index - 1, shape.y.inside(shape.y.reach(strip)));
      }
      const int64_t first_pixel = image_ * shape.output_pixels() + begin * shape.x.output;
      const Range pixels{first_pixel, first_pixel + strip.size() * shape.x.output};
      layer.compute({images_[index],
                     strip,
                     {output[begin], output.pixel_stride, pixels, channels_[index]},
                     scratch_ + pipeline_.layer_scratch_offset_,
                     call_});
      begin = next_line_[index] = strip.end;
    }
  }

 private:
  const Pipeline& pipeline_;
  int64_t image_;
  std::byte* scratch_;
  const Invocation& call_;
  /// Layer i reads image i and writes image i + 1.
  std::array<ImageLines, most_layers + 1> images_;
  std::array<Range, most_layers> channels_;
  std::array<int64_t, most_layers> next_line_;
};

Pipeline::Pipeline(std::vector<LayerPtr> layers, int in_place_slot, const Target& target)
    : layers_(std::move(layers)), in_place_slot_(in_place_slot) {
  for (size_t i = 1; i < layers_.size(); ++i) {
    splits_channels_ = splits_channels_ && layers_[i]->facts().channelwise;
  }
  share_out(target);
  size_strips(target);
}

void Pipeline::share_out(const Target& target) {
  double cycles = 0;
  int64_t weight_bytes = 0;
  for (const LayerPtr& layer : layers_) {
    cycles += layer->facts().cycles;
    weight_bytes += layer->facts().weight_bytes;
  }
  const Geometry& output = last().geometry;
  const auto count = output.output_pixels() > 1 ? image_task_count : task_count;
  const int64_t wanted = count(cycles * static_cast<double>(output.batch), target.threads);
  const int64_t per_image = ceil_div(wanted, output.batch);

  // Every band reads all the weights, and every range of channels all the input. A band of fused
  // layers also computes again the lines that it shares with its neighbours.
  const Geometry& input = first().geometry;
  const int64_t input_bytes =
      image_bytes(input.y, input.x, input.input_channels * first().input.element_bytes());
  const bool fused = layers_.size() > 1;
  const int64_t line_granules = ceil_div(output.y.output, last().line_granule);
  const int64_t cheap_bands = fused ? output.y.output / cost::least_fused_band : line_granules;
  const int64_t most_parts =
      splits_channels_ ? ceil_div(output.output_channels, first().channel_granule) : 1;
  const double cheap_parts =
      cycles / cost::work_per_repeated_input / std::max(1.0, first().input_cycles);
  const auto parts = static_cast<int64_t>(
      std::min<double>(per_image, std::max<double>(cheap_parts, target.threads)));

  const auto whole_rounds = [&](int64_t tasks) {
    return tasks < target.threads ? std::max<int64_t>(1, tasks) : tasks - tasks % target.threads;
  };
  if (weight_bytes > input_bytes || cheap_bands < std::min<int64_t>(per_image, target.threads)) {
    channel_parts_ = most_parts <= parts ? most_parts : whole_rounds(parts);
  }
  if (channel_parts_ == 1) {
    const int64_t bands = std::min(per_image, std::max<int64_t>(cheap_bands, target.threads));
    bands_ = std::min(line_granules, whole_rounds(bands));
  } else if (channel_parts_ % target.threads != 0 && channel_parts_ < per_image) {
    bands_ = std::min<int64_t>(line_granules, target.threads);
  }
  const int64_t tasks = output.batch * bands_ * channel_parts_;
  jobs_ = output.batch == 1 ? tasks : std::min(tasks, wanted);
  threads_ = jobs_ == 1 ? 1 : target.threads;
}

void Pipeline::size_strips(const Target& target) {
  const Geometry& output = last().geometry;
  const int64_t line_granule = last().line_granule;
  const int64_t channel_granule = first().channel_granule;
  const int64_t band = ceil_div(ceil_div(output.y.output, line_granule), bands_) * line_granule;
  int64_t lines = std::min(band, last().best_lines);
  int64_t channels = output.output_channels;

  if (layers_.size() > 1) {
    const int64_t budget = cost::rings.of(target.cache_bytes);
    if (splits_channels_) {
      const int64_t granules =
          budget / lay_out(std::min(band, cost::wanted_ring_lines), channel_granule);
      const int64_t part =
          ceil_div(ceil_div(channels, channel_granule), channel_parts_) * channel_granule;
      channels = even_size(part, granules * channel_granule, channel_granule);
    }
    // Rings grow linearly with the strip. But a strip should fill a few tiles, whatever that takes.
    const int64_t one_line = lay_out(1, channels);
    const int64_t per_line = std::max<int64_t>(1, lay_out(2, channels) - one_line);
    lines = std::max(1 + (budget - one_line) / per_line,
                     ceil_div(cost::least_fused_strip_pixels, output.x.output));
  }
  strip_lines_ = even_size(band, lines, line_granule);
  strip_channels_ = channels;
  lay_out(strip_lines_, strip_channels_);
}

int64_t Pipeline::lay_out(int64_t lines, int64_t channels) {
  int64_t offset = 0;
  int64_t layer_scratch = 0;
  for (int i = static_cast<int>(layers_.size()) - 1; i >= 0; --i) {
    const StripLayer::Facts& facts = layers_[i]->facts();
    const Geometry& shape = facts.geometry;
    if (i + 1 < std::ssize(layers_)) {
      const int64_t pixel =
          (splits_channels_ ? channels : shape.output_channels) * facts.output.element_bytes();
      rings_[i] = {offset, lines};
      // GEMM may read a few bytes past the last pixel.
      offset += round_up(lines * shape.x.output * pixel, alignment) + alignment;
    }
    layer_scratch = std::max(layer_scratch, layers_[i]->scratch_bytes(lines));
    lines = std::min(shape.y.input, shape.y.reach({0, lines}).size());
  }
  layer_scratch_offset_ = offset;
  thread_scratch_bytes_ = checked_add(offset, round_up(layer_scratch, alignment));
  return offset;
}

size_t Pipeline::scratch_bytes() const { return checked_multiply(threads_, thread_scratch_bytes_); }

std::vector<MemoryInfo> Pipeline::memory() const {
  std::vector<MemoryInfo> needs{{MemoryInfo::scratch, scratch_bytes()}};
  if (in_place_slot_ >= 0 && in_place_slot_ < 32) {
    needs.push_back({0, 0, default_alignment, Sharing::in_place, 1U << in_place_slot_});
  }
  return needs;
}

void Pipeline::run(const Invocation& call) const {
  run_as_part(call, last().geometry.output_channels * last().output.element_bytes());
}

void Pipeline::run_as_part(const Invocation& call, int64_t pixel_bytes) const {
  const int64_t tasks = last().geometry.batch * channel_parts_ * bands_;
  call.threads.run(jobs_, [&](int64_t job, int thread) {
    const Range lot = part_of(tasks, job, jobs_);
    for (int64_t task = lot.begin; task < lot.end; ++task) {
      run_task(task, {call, call.scratch + thread * thread_scratch_bytes_, pixel_bytes});
    }
  });
}

void Pipeline::run_task(int64_t task, const Workspace& space) const {
  const Geometry& output = last().geometry;
  const int64_t image = task / bands_ / channel_parts_;
  const Range band = granular_part(output.y.output, last().line_granule, task % bands_, bands_);
  const Range part = granular_part(output.output_channels, first().channel_granule,
                                   task / bands_ % channel_parts_, channel_parts_);
  for (int64_t channel = part.begin; channel < part.end; channel += strip_channels_) {
    BandRun band_run(*this, image, band, {channel, std::min(part.end, channel + strip_channels_)},
                     space);
    for (int64_t line = band.begin; line < band.end; line += strip_lines_) {
      band_run.produce(static_cast<int>(layers_.size()) - 1,
                       {line, std::min(band.end, line + strip_lines_)});
    }
  }
}

}  // namespace ulna::cpu
