#include "backends/opencl/tuner.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/opencl/kernel.hpp"
#include "backends/opencl/thrift.hpp"
#include "base/arithmetic.hpp"

namespace ulna::opencl {
namespace {

/// A variant counts with its fastest of so many runs, of which the first warms the caches.
constexpr int rounds = 6;
/// A variant that is this many times slower than the best is not run again.
constexpr double hopeless = 1.5;
/// So many of the fastest are timed again with their epilogues, and the default with them.
constexpr size_t finalists = 4;

/// The variants are a part of it, so that a result lapses when the choice changes.
Hash key_of(const Job& job, const Traits& traits) {
  Hash key = Hash().add("tuning").add(traits.identity).add(job.description);
  for (const Variant& variant : job.variants) {
    key.add(variant.name);
  }
  return key;
}

/// One variant, ready to be timed.
struct Trial {
  size_t variant;
  Launches launches;
  std::vector<Kernel> kernels{};
  double microseconds = HUGE_VAL;
};

/// Lays the trial's tensors end to end, and gives the bytes that they take.
size_t place_tensors(const Trial& trial, const JobBuilder& builder, const Buffer& arena,
                     std::vector<Place>& places) {
  places.assign(builder.tensor_bytes.size(), {});
  size_t end = 0;
  for (const Launch& launch : trial.launches) {
    for (const Operand& operand : launch.tensors()) {
      if (!operand.buffer && places[operand.tensor].buffer == nullptr) {
        places[operand.tensor] = {&arena, end};
        end += round_up(builder.tensor_bytes[operand.tensor], builder.traits().alignment);
      }
    }
  }
  return end;
}

/// A variant that does not build, or that the device refuses, is left without kernels.
void prepare(std::vector<Trial>& trials, const JobBuilder& builder, Buffer& arena) {
  const Target& target = builder.target();
  Launches all;
  std::vector<Place> places;
  size_t bytes = 0;
  for (const Trial& trial : trials) {
    all.insert(all.end(), trial.launches.begin(), trial.launches.end());
    bytes = std::max(bytes, place_tensors(trial, builder, arena, places));
  }
  arena = target.device.allocate(bytes);
  Commands commands(target.device);
  commands.fill_with_zeros(arena);
  commands.finish();

  const std::vector<Built> programs =
      target.programs.build(all, target.traits, target.cache.folder_only());
  size_t first = 0;
  for (Trial& trial : trials) {
    place_tensors(trial, builder, arena, places);
    try {
      for (size_t i = 0; i < trial.launches.size(); ++i) {
        trial.kernels.emplace_back(trial.launches[i], programs[first + i], target.device)
            .bind(places);
      }
    } catch (const Error&) {
      trial.kernels.clear();
    }
    first += trial.launches.size();
  }
}

/// Where some variants do the job before too, the others are timed together with it.
std::vector<Trial> trials_of(size_t index, std::span<const size_t> variants,
                             const Epilogue& epilogue, const JobBuilder& builder) {
  const Job& job = builder.jobs[index];
  Launches feeding;
  if (std::ranges::any_of(job.variants, &Variant::is_fed)) {
    const Job& feeder = builder.jobs[index - 1];
    feeding = feeder.variants[0].launches(feeder.epilogue);
  }
  std::vector<Trial> trials;
  trials.reserve(variants.size());
  for (const size_t variant : variants) {
    Launches launches = job.variants[variant].launches(epilogue);
    if (!job.variants[variant].is_fed) {
      launches.insert(launches.begin(), feeding.begin(), feeding.end());
    }
    trials.push_back({variant, std::move(launches)});
  }
  return trials;
}

/// Times the variants of a builder's jobs against each other.
class Contest {
 public:
  explicit Contest(const JobBuilder& builder) : builder_(builder) {}

  /// Without their epilogues, jobs share most programs. But an epilogue can change which is
  /// fastest. Nothing wins if no variant runs.
  std::optional<size_t> winner(size_t index) const {
    const Job& job = builder_.jobs[index];
    std::vector<size_t> variants(job.variants.size());
    std::iota(variants.begin(), variants.end(), 0);
    if (variants.size() > finalists + 1) {
      variants = rank(trials_of(index, variants, job.epilogue.bare(), builder_));
      std::erase(variants, 0);
      variants.resize(std::min(variants.size(), finalists));
      variants.insert(variants.begin(), 0);
    }
    variants = rank(trials_of(index, variants, job.epilogue, builder_));
    return variants.empty() ? std::nullopt : std::optional(variants[0]);
  }

 private:
  /// The host launches one kernel while the device runs another, so each costs about the longer of
  /// the two times. The shorter still counts a little, since a queue evens out neighbours.
  double cost_of(const Trial& trial) const {
    double total = 0;
    for (const double running : stopwatch_.time(trial.kernels)) {
      total += std::hypot(running, launch_microseconds_);
    }
    return total;
  }

  /// Gives the variants that run, the fastest first.
  std::vector<size_t> rank(std::vector<Trial> trials) const {
    Buffer arena;
    prepare(trials, builder_, arena);

    // Taking turns spreads any drift of the clock over all of them.
    for (int round = 0; round < rounds; ++round) {
      const double best = std::ranges::min_element(trials, {}, &Trial::microseconds)->microseconds;
      for (Trial& trial : trials) {
        if (trial.kernels.empty() || (round > 1 && trial.microseconds > hopeless * best)) {
          continue;
        }
        try {
          trial.microseconds = std::min(trial.microseconds, cost_of(trial));
        } catch (const Error&) {
          trial.kernels.clear();
          trial.microseconds = HUGE_VAL;
        }
      }
    }
    std::erase_if(trials, [](const Trial& trial) { return trial.kernels.empty(); });
    std::ranges::stable_sort(trials, {}, &Trial::microseconds);
    std::vector<size_t> variants(trials.size());
    std::ranges::transform(trials, variants.begin(), &Trial::variant);
    return variants;
  }

  const JobBuilder& builder_;
  const Target& target_ = builder_.target();
  DiskCache cache_ = target_.cache.folder_only();
  Stopwatch stopwatch_{target_.device, target_.programs, cache_};
  double launch_microseconds_ =
      measure_launch_microseconds(target_.device, target_.programs, cache_);
};

}  // namespace

/// What is remembered may come from anyone's saved model. It is only compared with the names of the
/// job's own variants, all of which give the right result.
std::optional<size_t> Tuner::recall(const Job& job, const Target& target) {
  if (job.variants.size() == 1) {
    return 0;
  }
  const Hash key = key_of(job, target.traits);
  const std::lock_guard lock(mutex_);
  const auto known = winners_.find(key);
  const std::optional<std::string> name =
      known != winners_.end() ? known->second : target.cache.read(key);
  for (size_t i = 0; i < job.variants.size(); ++i) {
    if (job.variants[i].name == name) {
      target.cache.offer(key, [winner = job.variants[i].name] { return winner; });
      return i;
    }
  }
  return std::nullopt;
}

void Tuner::remember(const Job& job, size_t variant, const Target& target) {
  const Hash key = key_of(job, target.traits);
  target.cache.write(key, job.variants[variant].name);
  const std::lock_guard lock(mutex_);
  winners_[key] = job.variants[variant].name;
}

std::vector<size_t> Tuner::choose(const JobBuilder& builder, const Tuning& tuning) {
  const Target& target = builder.target();
  std::vector<size_t> untuned;
  if (tuning.is_on) {
    std::unordered_set<std::string_view> described;
    for (size_t i = 0; i < builder.jobs.size(); ++i) {
      const Job& job = builder.jobs[i];
      if (!recall(job, target) && described.insert(job.description).second) {
        untuned.push_back(i);
      }
    }
  }
  if (!untuned.empty()) {
    const Contest contest(builder);
    for (size_t done = 0; done <= untuned.size(); ++done) {
      if (tuning.progress) {
        tuning.progress(done, untuned.size());
      }
      if (const auto winner =
              done < untuned.size() ? contest.winner(untuned[done]) : std::nullopt) {
        remember(builder.jobs[untuned[done]], *winner, target);
      }
    }
  }
  std::vector<size_t> choices = thrifty_choices(builder.jobs);
  for (size_t i = 0; i < choices.size(); ++i) {
    choices[i] = recall(builder.jobs[i], target).value_or(choices[i]);
  }
  return choices;
}

}  // namespace ulna::opencl
