#include "formats/onnx/operators/einsum.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "base/error.hpp"
#include "builder/builder.hpp"

namespace ulna::onnx {
namespace {

/// A character for each axis. The axes of an ellipsis are digits, with the last always '7'.
using Labels = std::string;
constexpr std::string_view ellipsis_labels = "01234567";
static_assert(ellipsis_labels.size() == Shape::max_rank);

struct Term {
  Value value;
  Labels labels;

  bool has(char label) const { return labels.find(label) != Labels::npos; }
  int64_t size(char label) const { return value.dim(labels.find(label)); }

  Shape shape(const Labels& some) const {
    Shape sizes;
    for (const char label : some) {
      sizes.push_back(size(label));
    }
    return sizes;
  }

  Value arranged(const Labels& order) const {
    Dims permutation;
    for (const char label : order) {
      permutation.push_back(labels.find(label));
    }
    return transpose(value, permutation);
  }
};

/// Labels index a table of ASCII, and in some locales `std::isalpha` takes other bytes too.
bool is_ascii_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

Labels parse_labels(std::string_view text, int64_t ellipsis_rank) {
  const size_t dots = text.find("...");
  Labels labels(text);
  if (dots != Labels::npos) {
    labels.erase(dots, 3);
  }
  require(std::all_of(labels.begin(), labels.end(), is_ascii_letter),
          "the term '{}' must be letters, with at most one '...'", text);
  if (dots != Labels::npos && ellipsis_rank > 0) {
    labels.insert(dots, ellipsis_labels.substr(ellipsis_labels.size() - ellipsis_rank));
  }
  return labels;
}

std::vector<Term> parse_terms(std::string_view text, const Values& operands) {
  const size_t count = std::count(text.begin(), text.end(), ',') + 1;
  require(count == operands.size(), "the equation has {} terms for {} inputs", count,
          operands.size());
  std::vector<Term> terms;
  for (const Value operand : operands) {
    const std::string_view term = text.substr(0, text.find(','));
    text.remove_prefix(std::min(term.size() + 1, text.size()));
    terms.push_back({operand, parse_labels(term, operand.rank() + 3 - std::ssize(term))});
    require(std::ssize(terms.back().labels) == operand.rank(),
            "the term '{}' does not fit the input {}", term, operand.type());
  }
  return terms;
}

/// With no arrow, the result has the ellipsis and then the letters that occur once, in order.
Labels result_labels(std::string_view equation, const std::vector<Term>& terms) {
  std::array<int, 128> uses{};
  for (const Term& term : terms) {
    for (const char label : term.labels) {
      ++uses[label];
    }
  }
  Labels implied;
  int ellipsis_rank = 0;
  for (char label = '0'; label <= 'z'; ++label) {
    const bool is_ellipsis = label <= '9' && uses[label] > 0;
    ellipsis_rank += is_ellipsis ? 1 : 0;
    if (is_ellipsis || uses[label] == 1) {
      implied += label;
    }
  }
  const size_t arrow = equation.find("->");
  Labels result =
      arrow == Labels::npos ? implied : parse_labels(equation.substr(arrow + 2), ellipsis_rank);
  for (const char label : result) {
    require(uses[label] > 0 && result.find(label) == result.rfind(label),
            "the result's label '{}' must occur in an input, and once in the result", label);
  }
  return result;
}

/// Takes the diagonal wherever a label occurs twice.
Term take_diagonals(Term term) {
  for (size_t first = 0; first < term.labels.size();) {
    const char label = term.labels[first];
    const size_t second = term.labels.find(label, first + 1);
    if (second == Labels::npos) {
      ++first;
      continue;
    }
    const int64_t size = term.value.dim(first);
    require(term.value.dim(second) == size, "the label '{}' has two sizes in {}", label,
            term.value.type());
    const Value square = move_axis(move_axis(term.value, second, -1), first, -1);
    const Shape flat = concatenate(subrange(square.shape(), 0, square.rank() - 2), {size * size});
    term.value = slice(reshape(square, flat), -1, 0, size, size + 1);
    term.labels = term.labels.erase(second, 1).erase(first, 1) + label;
  }
  return term;
}

Term sum_all_but(const Term& term, const Labels& needed) {
  Dims axes;
  Labels kept;
  for (size_t axis = 0; axis < term.labels.size(); ++axis) {
    if (needed.find(term.labels[axis]) == Labels::npos) {
      axes.push_back(axis);
    } else {
      kept += term.labels[axis];
    }
  }
  return {reduce(op::ReduceKind::sum, term.value, axes, false), kept};
}

/// Stretches the axes of size 1 that the other term has longer.
Term broadcast_against(const Term& term, const Term& other) {
  Shape shape;
  for (const char label : term.labels) {
    shape.push_back(other.has(label) ? broadcast_shapes({term.size(label)}, {other.size(label)})[0]
                                     : term.size(label));
  }
  return {broadcast_to(term.value, shape), term.labels};
}

/// Multiplies two terms and sums over the labels that are not needed afterwards.
Term contract(Term a, Term b, const Labels& needed) {
  a = broadcast_against(sum_all_but(a, needed + b.labels), b);
  b = broadcast_against(sum_all_but(b, needed + a.labels), a);
  Labels batch;
  Labels rows;
  Labels inner;
  Labels columns;
  for (const char label : a.labels) {
    if (!b.has(label)) {
      rows += label;
    } else {
      (needed.find(label) != Labels::npos ? batch : inner) += label;
    }
  }
  std::copy_if(b.labels.begin(), b.labels.end(), std::back_inserter(columns),
               [&](char label) { return !a.has(label); });

  const auto matrices = [&](const Term& term, const Labels& down, const Labels& across) {
    return reshape(
        term.arranged(batch + down + across),
        {term.shape(batch).count(), term.shape(down).count(), term.shape(across).count()});
  };
  const Value left = matrices(a, rows, inner);
  const Value right = matrices(b, inner, columns);
  const Value product = inner.empty() ? left * right : matmul(left, right);
  return {reshape(product, concatenate(a.shape(batch + rows), b.shape(columns))),
          batch + rows + columns};
}

}  // namespace

Value einsum(std::string_view equation, const Values& operands) {
  std::string compact(equation);
  std::erase(compact, ' ');
  const std::vector<Term> terms = parse_terms(compact.substr(0, compact.find("->")), operands);
  const Labels result = result_labels(compact, terms);

  Term product = take_diagonals(terms[0]);
  for (size_t i = 1; i < terms.size(); ++i) {
    Labels needed = result;
    for (size_t later = i + 1; later < terms.size(); ++later) {
      needed += terms[later].labels;
    }
    product = contract(product, take_diagonals(terms[i]), needed);
  }
  return sum_all_but(product, result).arranged(result);
}

}  // namespace ulna::onnx
