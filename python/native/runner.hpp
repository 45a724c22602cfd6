#pragma once

#include <nanobind/nanobind.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include <ulna/session.hpp>

#include "interrupt.hpp"

namespace ulna::python {

namespace nb = nanobind;

/// The names of a model's inputs, or of its outputs, as Python strings that are made once.
class Names {
 public:
  /// `role` is "input" or "output". A run may leave out those that are `fed_back`.
  Names(const char* role, const std::vector<TensorInfo>& infos,
        const std::set<std::string>& fed_back = {});

  size_t size() const { return texts_.size(); }
  bool has_repeats() const { return bytes_.size() < texts_.size(); }
  const nb::str& operator[](size_t index) const { return texts_[index]; }

  /// The bytes that the model has for a name. An unknown name is passed on, for the session to
  /// refuse.
  nb::bytes bytes_of(nb::handle name) const;

  /// Takes a mapping of names to arrays, or a lone array where only one name is needed.
  nb::dict by_name(nb::handle arrays) const;

  /// The name that a lone array gets. It is not valid if several are needed.
  const nb::bytes& lone() const { return lone_; }

 private:
  const char* role_;
  std::vector<nb::str> texts_;
  nb::dict bytes_;
  nb::bytes lone_;
};

/// A run in the runtime's queue.
struct QueuedRun {
  std::stop_source stop;
  std::shared_future<Results> results;
};

/// A session that runs on NumPy arrays.
class Runner {
 public:
  /// `feedback` is the option that the session was loaded with.
  Runner(Session session, std::map<std::string, std::string> feedback);

  Session& session() { return session_; }

  /// For a clone of the session, or one on another signature.
  Runner for_session(Session other) const { return {std::move(other), feedback_}; }

  /// `outputs` is None for new arrays. The GIL is released while the model runs.
  nb::dict run(nb::handle inputs, nb::handle outputs, Profile* profile);

  QueuedRun run_async(nb::handle inputs, int priority);
  nb::dict wait_for(const QueuedRun& run);

 private:
  nb::dict to_arrays(const Results& results) const;
  nb::dict run_into(ListView<Input> inputs, const nb::dict& outputs, const RunOptions& options);

  Session session_;
  std::map<std::string, std::string> feedback_;
  Names input_names_;
  Names output_names_;
  Pace pace_;
};

}  // namespace ulna::python
