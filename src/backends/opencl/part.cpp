#include "backends/opencl/part.hpp"

#include <bit>
#include <cmath>
#include <utility>

#include "backends/common/profile_event.hpp"
#include "backends/opencl/prefetch.hpp"
#include "backends/opencl/storage.hpp"
#include "base/arithmetic.hpp"
#include "base/error_context.hpp"
#include "memory/packing.hpp"
#include "ops/checks.hpp"

namespace ulna::opencl {

Part::Part(JobBuilder& builder, std::span<const size_t> choices, const Boundary& boundary)
    : device_(builder.target().device),
      programs_(builder.target().programs),
      input_count_(boundary.inputs.size()),
      status_(builder.status),
      checked_layers_(builder.checked_layers),
      replayer_(device_, builder.traits()) {
  for (const Values* values : {&boundary.inputs, &boundary.outputs}) {
    for (const Value value : *values) {
      edges_.push_back({builder.operand(value).tensor, value.type().byte_size()});
    }
  }
  Launches launches;
  const auto is_fed = [&](size_t i) {
    return i < choices.size() && builder.jobs[i].variants[choices[i]].is_fed;
  };
  for (size_t i = 0; i < choices.size(); ++i) {
    if (is_fed(i + 1)) {
      continue;
    }
    const Job& job = builder.jobs[i];
    const Variant& variant = job.variants[choices[i]];
    std::vector<Layer> layers = job.layers;
    if (variant.is_fed) {
      const std::vector<Layer>& earlier = builder.jobs[i - 1].layers;
      layers.insert(layers.end(), earlier.begin(), earlier.end());
    }
    for (Launch& launch : variant.launches(job.epilogue)) {
      labels_.push_back(
          {layers, variant.name.empty() ? launch.kernel : launch.kernel + ' ' + variant.name});
      launches.push_back(std::move(launch));
    }
  }
  prefetch_weights(launches, builder.traits());
  plan_memory(launches, builder);

  const Target& target = builder.target();
  const std::vector<Built> programs = target.programs.build(launches, target.traits, target.cache);
  kernels_.reserve(launches.size());
  for (size_t i = 0; i < launches.size(); ++i) {
    kernels_.emplace_back(launches[i], programs[i], device_);
  }
}

void Part::plan_memory(const Launches& launches, const JobBuilder& builder) {
  const Traits& traits = builder.traits();
  std::vector<MemoryBlock> blocks;
  std::vector<int> block_of(builder.tensor_bytes.size(), -1);
  const auto use = [&](int tensor, int step) {
    if (block_of[tensor] < 0) {
      block_of[tensor] = static_cast<int>(blocks.size());
      blocks.push_back(
          {round_up(builder.tensor_bytes[tensor], traits.alignment), traits.alignment, step, step});
    }
    blocks[block_of[tensor]].last_step = step;
  };
  int step = 0;
  for (const Edge& input : std::span(edges_).first(input_count_)) {
    use(input.tensor, step);
  }
  for (const Launch& launch : launches) {
    for (const Operand& operand : launch.tensors()) {
      if (!operand.buffer) {
        use(operand.tensor, step);
      }
    }
    ++step;
  }
  for (const Edge& output : std::span(edges_).subspan(input_count_)) {
    use(output.tensor, step);
  }

  const std::vector<size_t> offsets = pack(blocks, builder.target().packing);
  for (const int block : block_of) {
    offsets_.push_back(block < 0 ? 0 : offsets[block]);
  }
  places_.resize(offsets_.size());
  need_ = {arena_size(blocks, offsets), traits.alignment, peak_live_bytes(blocks)};

  const size_t weights = builder.target().weights.live_bytes();
  if (need_.size > traits.largest_buffer || need_.size + weights > traits.memory_bytes) {
    fail(ErrorKind::device,
         "the device has too little memory: {} bytes, and {} in one buffer, for {} of weights and "
         "{} to work in",
         traits.memory_bytes, traits.largest_buffer, weights, need_.size);
  }
}

void Part::run(const Invocation& call) const {
  refuse_forked_child();
  const std::lock_guard lock(mutex_);
  Commands commands(device_);
  if (std::exchange(last_run_failed_, true) && status_) {
    commands.fill_with_zeros(*status_);
  }
  enqueue(call, commands);
  commands.finish();
  replayer_.confirm();
  for (const DeviceMemory* input : call.device->operands.first(input_count_)) {
    if (input != nullptr) {
      static_cast<const Storage*>(input)->check_last_unmap();
    }
  }
  if (status_words_[0] != 0) {
    report_bad_index();
  }
  last_run_failed_ = false;
}

void Part::enqueue(const Invocation& call, Commands& commands) const {
  const auto& arena = *reinterpret_cast<const Buffer*>(call.device->arena);
  for (size_t tensor = 0; tensor < places_.size(); ++tensor) {
    places_[tensor] = {&arena, offsets_[tensor]};
  }
  for (size_t i = 0; i < edges_.size(); ++i) {
    const auto [tensor, bytes] = edges_[i];
    if (const DeviceMemory* given = call.device->operands[i]) {
      places_[tensor] = {&static_cast<const Storage*>(given)->buffer()};
    } else if (i < input_count_) {
      commands.write(arena, offsets_[tensor], bytes, call.inputs[i]);
    }
  }
  Profile* profile = call.device->profile;
  const bool is_replayed = profile == nullptr && replayer_.replay(kernels_, places_, commands);
  for (size_t i = 0; i < kernels_.size() && !is_replayed; ++i) {
    kernels_[i].bind(places_);
    if (profile == nullptr) {
      kernels_[i].enqueue(commands);
    }
    // Some drivers start nothing until a flush. Few are needed to keep the device busy.
    if (i > 2 && std::has_single_bit(i)) {
      commands.flush();
    }
  }
  if (profile != nullptr) {
    commands.finish();
    run_timed(*profile);
  }
  for (size_t i = input_count_; i < edges_.size(); ++i) {
    if (call.device->operands[i] == nullptr) {
      commands.read(arena, offsets_[edges_[i].tensor], edges_[i].bytes,
                    call.outputs[i - input_count_]);
    }
  }
  if (status_) {
    // NVIDIA's driver is some 50 microseconds slower with a read that does not wait.
    commands.read(*status_, 0, sizeof(status_words_), status_words_.data(), true);
  }
}

/// The device has a clock of its own, so its kernels are laid end to end on the host's.
void Part::run_timed(Profile& profile) const {
  if (!stopwatch_) {
    stopwatch_.emplace(device_, programs_, DiskCache());
  }
  auto start = std::chrono::steady_clock::now();
  const std::vector<double> microseconds = stopwatch_->time(kernels_);
  for (size_t i = 0; i < microseconds.size(); ++i) {
    ProfileEvent& event = profile.events.emplace_back(event_for(labels_[i].layers, "opencl"));
    event.kernel = labels_[i].kernel;
    event.start = start;
    event.duration = std::chrono::nanoseconds(std::llround(1e3 * microseconds[i]));
    start += event.duration;
  }
}

void Part::report_bad_index() const {
  const std::array<int32_t, 4>& words = status_words_;
  const auto index = std::bit_cast<int64_t>(std::array{words[2], words[3]});
  with_context(to_string(checked_layers_.at(words[0] - 1)),
               [&] { op::index_out_of_range(index, words[1]); });
}

}  // namespace ulna::opencl
