#pragma once

#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <ulna/session.hpp>

#include "feedback.hpp"
#include "guesses.hpp"
#include "options.hpp"

namespace ulna::cli {

/// What to do about an input that has no file.
enum class Missing { refuse, make_up };

/// Whether stderr gets the sizes that were guessed.
enum class Guess { told, untold };

/// Whether fed-back inputs get their first values, or are left to a session that has run.
enum class State { first, first_again, carried };

/// A tensor for each of a model's inputs, from the files on the command line. What was done to
/// make a file fit is said on stderr.
class Inputs {
 public:
  /// Inputs that are to be made up have no tensor until `first_run`.
  Inputs(const Model& model, const Metadata& metadata, const InputOptions& options, Missing missing,
         State state = State::first);
  Inputs(const Inputs&) = delete;
  Inputs& operator=(const Inputs&) = delete;

  /// Makes up the inputs that have no file, and calls `run`, which runs the model on `list`. While
  /// the model refuses them, it tries other sizes, and in the end throws a FailedGuess.
  void first_run(const std::function<void()>& run, Guess telling = Guess::told);

  /// After the first run: leaves out the fed-back inputs, if the session's state still has their
  /// shapes. Otherwise the other inputs, such as a mask, might no longer suit it.
  State carry_if_steady(const Session& session);

  /// In place of that, if the first run has added one row to a cache, and a made-up input such as a
  /// mask has the cache's length: leaves out the fed-back inputs, and has `advance` lengthen that.
  bool carry_if_decoding(const Session& session);
  void advance();

  /// For `Session::run`.
  const std::vector<Input>& list() const { return list_; }
  const std::map<std::string, Tensor>& tensors() const { return tensors_; }

  bool has_made_up() const { return !missing_.empty(); }

  /// The contents of the last picture among the files. Empty if there is none.
  const std::string& picture_file() const { return picture_file_; }

 private:
  void set(const std::string& name, const Tensor& tensor);
  void start_state(Guess telling);
  void leave_state_out();
  void update_list();

  std::vector<TensorInfo> infos_;
  Feedback feedback_;
  std::vector<TensorInfo> missing_;
  /// From files and from --shape.
  ShapesByName given_;
  std::map<std::string, Tensor> tensors_;
  std::vector<Input> list_;
  std::string picture_file_;
  /// The made-up inputs that grow with the caches, by their places in `missing_`, each with its
  /// axis.
  std::vector<std::pair<size_t, int>> growing_;
};

/// Refuses a name that is none of these inputs'.
size_t index_of(const std::vector<TensorInfo>& infos, std::string_view name);

/// The file for each input. Files without a name fill the inputs that are left, in order, apart
/// from those that are fed back.
std::vector<std::optional<std::string>> assign_files(const std::vector<TensorInfo>& infos,
                                                     const std::vector<std::string>& arguments,
                                                     const Feedback& feedback);

/// What --shape says, by the names of these inputs. A name with a `*` may stand for several.
ShapesByName shapes_by_name(const std::vector<NamedShape>& shapes,
                            const std::vector<TensorInfo>& infos);

/// The FILE of [NAME=]FILE.
std::string file_in(const std::string& argument, const std::vector<TensorInfo>& infos);

}  // namespace ulna::cli
