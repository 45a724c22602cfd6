#include "backends/opencl/part.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "backends/common/profile_event.hpp"
#include "backends/opencl/prefetch.hpp"
#include "backends/opencl/relay.hpp"
#include "backends/opencl/resident.hpp"
#include "backends/opencl/storage.hpp"
#include "base/arithmetic.hpp"
#include "base/error_context.hpp"
#include "memory/packing.hpp"

namespace ulna::opencl {

Part::Part(JobBuilder& builder, std::span<const size_t> choices, const Boundary& boundary)
    : device_(builder.target().device),
      programs_(builder.target().programs),
      input_count_(boundary.inputs.size()),
      status_(builder.status),
      checks_(builder.checks),
      updates_(builder.updates),
      replayer_(device_, builder.traits()) {
  for (const Values* values : {&boundary.inputs, &boundary.outputs}) {
    for (const Value value : *values) {
      edges_.push_back({builder.operand(value).tensor, value.type().byte_size()});
    }
  }
  for (const auto [input, output] : updates_) {
    edges_[input].is_updated = edges_[input_count_ + output].is_updated = true;
  }
  bundle_small_inputs();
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
  form_relays(launches, builder);

  const Target& target = builder.target();
  const std::vector<Built> programs = target.programs.build(launches, target.traits, target.cache);
  kernels_.reserve(launches.size());
  for (size_t i = 0; i < launches.size(); ++i) {
    kernels_.emplace_back(launches[i], programs[i], device_);
  }
}

void Part::bundle_small_inputs() {
  // A copy of this size costs only the call. The alignment is that of a vector of four longs.
  constexpr size_t most_bytes = 4096;
  constexpr size_t alignment = 32;
  for (Edge& input : std::span(edges_).first(input_count_)) {
    if (input.bytes <= most_bytes && !input.is_updated) {
      input.bundled = bundle_.size();
      bundle_.resize(bundle_.size() + round_up(input.bytes, alignment));
    }
  }
}

void Part::plan_memory(const Launches& launches, const JobBuilder& builder) {
  const Traits& traits = builder.traits();
  std::vector<MemoryBlock> blocks;
  std::vector<int> block_of(builder.tensor_bytes.size(), -1);
  if (!bundle_.empty()) {
    blocks.push_back({round_up(bundle_.size(), traits.alignment), traits.alignment, 0, 0});
  }
  std::vector<bool> is_elsewhere(block_of.size());
  for (const Edge& edge : edges_) {
    is_elsewhere[edge.tensor] = edge.is_updated;
    block_of[edge.tensor] = edge.bundled ? 0 : -1;
  }
  const auto use = [&](int tensor, int step) {
    if (is_elsewhere[tensor]) {
      return;
    }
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
  bundle_offset_ = bundle_.empty() ? 0 : offsets[0];
  for (const Edge& edge : edges_) {
    offsets_[edge.tensor] += edge.bundled.value_or(0);
  }
  // One more tensor stands for the arena as a whole.
  offsets_.push_back(0);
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

void Part::form_relays(Launches& launches, JobBuilder& builder) {
  // A relay's offsets have 32 bits.
  if (!builder.target().has_relays || need_.size > INT32_MAX) {
    return;
  }
  RelayMemory memory{{DataType::uint8, static_cast<int>(offsets_.size()) - 1},
                     {offsets_.begin(), offsets_.end()},
                     {}};
  for (const Edge& edge : edges_) {
    memory.offsets[edge.tensor] = -1;
  }
  Launches joined;
  std::vector<Label> labels;
  std::span<const Launch> earlier;
  for (size_t first = 0, length = 0; first < launches.size(); first += length) {
    length = relay_length(std::span(launches).subspan(first));
    Label& label = labels.emplace_back(std::move(labels_[first]));
    if (length == 1) {
      joined.push_back(std::move(launches[first]));
      continue;
    }
    memory.counters = builder.tickets(relay_counters);
    const std::span<const Launch> legs(&launches[first], length);
    joined.push_back(relay_of(legs, std::exchange(earlier, legs), memory));
    for (const Label& leg : std::span(labels_).subspan(first + 1, length - 1)) {
      label.layers.insert(label.layers.end(), leg.layers.begin(), leg.layers.end());
      label.kernel += " + " + leg.kernel;
    }
  }
  launches = std::move(joined);
  labels_ = std::move(labels);
}

void Part::run(const Invocation& call) const {
  refuse_forked_child();
  const std::lock_guard lock(mutex_);
  Commands commands(device_);
  if (std::exchange(last_run_failed_, true) && status_) {
    commands.fill_with_zeros(*status_);
    last_status_ = {};
  }
  enqueue(call, commands);
  commands.finish();
  replayer_.confirm();
  for (const DeviceMemory* input : call.device->operands.first(input_count_)) {
    if (const auto* storage = dynamic_cast<const Storage*>(input)) {
      storage->check_last_unmap();
    }
  }
  borrowed_.clear();
  report_status();
  last_run_failed_ = false;
}

void Part::place_edges(const Invocation& call, Commands& commands) const {
  const auto& arena = *reinterpret_cast<const Buffer*>(call.device->arena);
  for (size_t tensor = 0; tensor < places_.size(); ++tensor) {
    places_[tensor] = {&arena, offsets_[tensor]};
  }
  bool has_bundled = false;
  for (size_t i = 0; i < edges_.size(); ++i) {
    const Edge& edge = edges_[i];
    if (const DeviceMemory* given = call.device->operands[i]) {
      places_[edge.tensor] = {&buffer_of(*given)};
    } else if (edge.bundled) {
      std::memcpy(&bundle_[*edge.bundled], call.inputs[i], edge.bytes);
      has_bundled = true;
    } else if (i < input_count_ && !edge.is_updated) {
      commands.write(arena, offsets_[edge.tensor], edge.bytes, call.inputs[i]);
    }
  }
  if (has_bundled) {
    commands.write(arena, bundle_offset_, bundle_.size(), bundle_.data());
  }
}

/// Kernels update a cache where its output lies, so the input goes there unless it is there.
void Part::place_updates(const Invocation& call, Commands& commands) const {
  bool is_any_in_place = false;
  for (const auto [input, output] : updates_) {
    const Edge& edge = edges_[input];
    const DeviceMemory* from = call.device->operands[input];
    const DeviceMemory* to = call.device->operands[input_count_ + output];
    if (to == nullptr) {
      places_[edge.tensor] = {&borrowed_.emplace_back(device_.allocate(edge.bytes))};
    }
    const Buffer& buffer = *places_[edge.tensor].buffer;
    if (from == nullptr) {
      commands.write(buffer, 0, edge.bytes, call.inputs[input]);
    } else if (from != to) {
      commands.copy_lines(buffer_of(*from), buffer, 1, edge.bytes);
    } else {
      is_any_in_place = true;
    }
  }
  if (!updates_.empty() && is_any_in_place == (last_status_.may_overwrite != 0)) {
    static constexpr int32_t flags[] = {1, 0};
    commands.write(*status_, offsetof(Status, may_overwrite), sizeof(int32_t),
                   &flags[is_any_in_place ? 1 : 0]);
  }
}

void Part::enqueue(const Invocation& call, Commands& commands) const {
  place_edges(call, commands);
  place_updates(call, commands);
  Profile* profile = call.device->profile;
  const bool is_replayed = profile == nullptr && replayer_.replay(kernels_, places_, commands);
  for (size_t i = 0; i < kernels_.size() && !is_replayed; ++i) {
    kernels_[i].bind(places_);
    if (profile == nullptr) {
      kernels_[i].enqueue(commands);
    }
    // Some drivers start nothing until a flush. Few are needed to keep the device busy.
    if (i > 2 && std::has_single_bit(i) && device_.traits().needs_flushes) {
      commands.flush();
    }
  }
  if (profile != nullptr) {
    commands.finish();
    run_timed(*profile);
  }
  // NVIDIA's driver is 50 to 100 microseconds slower with a read that does not wait.
  const bool waits = device_.traits().has_inline_ptx;
  for (size_t i = input_count_; i < edges_.size(); ++i) {
    if (call.device->operands[i] == nullptr) {
      const Place& place = places_[edges_[i].tensor];
      commands.read(*place.buffer, place.offset, edges_[i].bytes, call.outputs[i - input_count_],
                    waits);
    }
  }
  if (status_) {
    commands.read(*status_, 0, sizeof(Status), &last_status_, true);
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

void Part::report_status() const {
  if (last_status_.would_overwrite != 0) {
    throw WouldOverwrite();
  }
  if (last_status_.check != 0) {
    const Check& check = checks_.at(last_status_.check - 1);
    with_context(to_string(check.layer), [&] { check.fail(last_status_); });
  }
}

}  // namespace ulna::opencl
