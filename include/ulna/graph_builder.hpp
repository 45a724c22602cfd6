#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <ulna/export.hpp>
#include <ulna/model.hpp>
#include <ulna/onnx_graph.hpp>
#include <ulna/operator.hpp>
#include <ulna/tensor.hpp>

namespace ulna {

enum class ImageLayout {
  channels_last,   ///< [batch, spatial..., channels]
  channels_first,  ///< [batch, channels, spatial...]
};

/// Each list has an entry for each spatial axis. An empty one means ones, or no padding.
struct ConvOptions {
  ImageLayout layout = ImageLayout::channels_last;
  std::vector<int64_t> strides{};
  std::vector<int64_t> dilations{};
  std::vector<int64_t> pad_before{};
  std::vector<int64_t> pad_after{};
  int64_t groups = 1;
};

enum class Pooling {
  max,
  average,
  l2,  ///< The root of the average of the squares.
};

/// Its lists are as those of ConvOptions.
struct PoolOptions {
  ImageLayout layout = ImageLayout::channels_last;
  /// Empty for the whole image.
  std::vector<int64_t> size{};
  std::vector<int64_t> strides{};
  std::vector<int64_t> pad_before{};
  std::vector<int64_t> pad_after{};
  /// Whether an average counts the padding, as zeros.
  bool counts_padding = false;
  /// Whether a last window that reaches past the padding is kept.
  bool round_up = false;
};

/// The flags mean what they do in TFLite.
struct ResizeOptions {
  ImageLayout layout = ImageLayout::channels_last;
  /// Otherwise the nearest sample is taken.
  bool linear = true;
  bool align_corners = false;
  bool half_pixel_centers = false;
};

/// Writes a model by hand, as ONNX nodes of opset 23. Each call checks its types and shapes, and
/// throws an Error if they are wrong. One thread may use a builder at a time.
///
/// The layers, from `conv` on, dequantise an operand that has a quantisation, and give real values.
/// With `quantize` after it, such a layer runs in integers.
class ULNA_API GraphBuilder {
  struct ValueState;

 public:
  /// A tensor of the graph. A default-made one stands for an optional operand that is absent.
  class ULNA_API Value {
   public:
    Value() = default;
    explicit operator bool() const { return state_ != nullptr; }

    /// With the shapes that were given to `input`. Absent for a sequence, and where only a
    /// run can tell.
    const std::optional<TensorType>& type() const;
    const std::optional<Quantization>& quantization() const;

   private:
    friend class GraphBuilder;
    std::shared_ptr<const ValueState> state_;
  };

  /// The options' limits and custom operators hold for each call, and for the model.
  explicit GraphBuilder(const ModelOptions& options = {});
  GraphBuilder(GraphBuilder&& other) noexcept;
  GraphBuilder& operator=(GraphBuilder&& other) noexcept;
  ~GraphBuilder();

  /// Along `open_axes` a run may choose any size, and the shape only gives one to check calls with.
  Value input(const std::string& name, const TensorType& type,
              const std::optional<Quantization>& quantization = {},
              const std::vector<int>& open_axes = {});

  /// Copies the elements.
  Value constant(const TensorView& tensor, const std::optional<Quantization>& quantization = {});
  /// Borrows them: the builder, its models and their sessions keep `owner` alive, and the elements
  /// must not change meanwhile. Any thread may be the one to drop it. With a null one, it copies.
  Value constant(const TensorView& tensor, const std::optional<Quantization>& quantization,
                 const std::shared_ptr<const void>& owner);

  void output(const std::string& name, const Value& value);

  /// The name that later nodes have in messages and profiles. Empty to have them numbered.
  void set_layer_name(const std::string& name);

  /// Any operator of docs/operators.md, or a custom one. Operands go in as they are stored.
  Value op(const std::string& name, const std::vector<Value>& inputs,
           const AttributeMap& attributes = {});
  std::vector<Value> op(const std::string& name, const std::vector<Value>& inputs,
                        const AttributeMap& attributes, size_t output_count);

  /// A value that is quantised already is quantised anew.
  Value quantize(const Value& x, DataType dtype, const Quantization& quantization);
  /// A value without a quantisation stays as it is.
  Value dequantize(const Value& x);

  /// The weights have the layout of x, as [outputs, inputs / groups] in place of its batch and
  /// channels. For the transposed form they are [inputs, outputs / groups].
  Value conv(const Value& x, const Value& weights, const Value& bias,
             const ConvOptions& options = {});
  Value conv_transpose(const Value& x, const Value& weights, const Value& bias,
                       const ConvOptions& options = {});

  Value pool(const Value& x, Pooling kind, const PoolOptions& options = {});

  /// x [..., inputs], weights [outputs, inputs], and an optional bias [outputs].
  Value fully_connected(const Value& x, const Value& weights, const Value& bias);

  /// (x - mean) / sqrt(variance + epsilon) * scale + offset, with one of each for each channel.
  Value batch_normalization(const Value& x, const Value& mean, const Value& variance,
                            const Value& scale, const Value& offset, double epsilon = 1e-5,
                            ImageLayout layout = ImageLayout::channels_last);

  /// `size` has an entry for each spatial axis.
  Value resize(const Value& x, const std::vector<int64_t>& size, const ResizeOptions& options = {});

  /// These broadcast.
  Value add(const Value& a, const Value& b);
  Value multiply(const Value& a, const Value& b);

  /// ReLU is clamp(x, 0, infinity).
  Value clamp(const Value& x, double min, double max);
  Value softmax(const Value& x, int axis = -1);
  Value concat(const std::vector<Value>& parts, int axis);
  /// One dimension may be -1, for what is left.
  Value reshape(const Value& x, const std::vector<int64_t>& shape);
  Value transpose(const Value& x, const std::vector<int64_t>& permutation);

  /// The builder can go on afterwards. The model shares its constants.
  Model build() const;

  /// Takes a whole graph at once, in any opset. As with a file, what Ulna lacks is refused by
  /// `Runtime::load`, or by a run if it shows only at that run's shapes.
  static Model from_onnx(const OnnxGraph& graph, const ModelOptions& options = {});

  /// Throws what those would, as far as that is known without planning or running. Open dimensions
  /// are taken as 1. If an input has no rank, only operators and attributes are checked.
  static void check(const OnnxGraph& graph, const ModelOptions& options = {});

 private:
  class Recorder;

  std::unique_ptr<Recorder> recorder_;
};

}  // namespace ulna
