#pragma once

// The fields of each descriptor in a `.armnn` file, in order. One list serves reading and writing.

#include <algorithm>

#include "errors.hpp"
#include "file_schema.hpp"

namespace ulna::compat::file {

/// One of `count` settings, by its number.
inline uint8_t setting(Fields& f, uint8_t number, size_t count, uint8_t absent = 0) {
  f.field(number, absent);
  if (number >= count) {
    raise<armnn::ParseException>("its descriptor has a setting, {}, that Ulna lacks", number);
  }
  return number;
}

/// An enum, with its values in the order of their numbers in a file.
template <class Enum>
void choice(Fields& f, Enum& value, std::initializer_list<Enum> values, uint8_t absent = 0) {
  const auto number = static_cast<uint8_t>(std::ranges::find(values, value) - values.begin());
  value = values.begin()[setting(f, number, values.size(), absent)];
}

/// An enum that has its own numbers in a file.
template <class Enum>
void up_to(Fields& f, Enum& value, Enum last) {
  value = static_cast<Enum>(setting(f, static_cast<uint8_t>(value), static_cast<size_t>(last) + 1));
}

inline void flag(Fields& f, bool& value, bool absent = false) {
  choice(f, value, {false, true}, absent ? 1 : 0);
}

/// The numbers of the layouts.
enum : uint8_t { nhwc, nchw, ndhwc };

inline void layout(Fields& f, armnn::DataLayout& value, uint8_t absent = nhwc) {
  using enum armnn::DataLayout;
  choice(f, value, {NHWC, NCHW, NDHWC, NCDHW}, absent);
}

inline void pairs(Fields& f, armnn::PadList& list) {
  Sizes flat;
  for (const auto& [before, after] : list) {
    flat.insert(flat.end(), {before, after});
  }
  f.field(flat);
  if (flat.size() % 2 != 0) {
    throw armnn::ParseException("its padding is not in pairs");
  }
  list.clear();
  for (size_t i = 0; i < flat.size(); i += 2) {
    list.emplace_back(flat[i], flat[i + 1]);
  }
}

inline void shape(Fields& f, armnn::TensorShape& value) {
  Sizes sizes = sizes_of(value);
  f.field(sizes);
  value = sizes.empty() ? armnn::TensorShape() : shape_with(sizes);
}

inline void permutation(Fields& f, armnn::PermutationVector& value) {
  Sizes axes(value.begin(), value.end());
  f.field(axes);
  value = {axes.data(), shape_with(axes).GetNumDimensions()};
}

/// A number for each axis of each view. `get` gives those that there are now.
template <class Get>
std::vector<Sizes> views(Fields& f, const armnn::OriginsDescriptor& d, uint32_t rank, Get get) {
  std::vector<Sizes> rows;
  rows.reserve(d.GetNumViews());
  for (uint32_t view = 0; view < d.GetNumViews(); ++view) {
    rows.emplace_back(get(view), get(view) + d.GetNumDimensions());
  }
  f.field(rows);
  if (rank > armnn::MaxNumOfTensorDimensions ||
      std::ranges::any_of(rows, [&](const Sizes& row) { return row.size() != rank; })) {
    raise<armnn::ParseException>("its views do not fit a tensor of {} dimensions", rank);
  }
  return rows;
}

/// Fields that are 0 where they are absent.
template <class... Values>
void plain(Fields& f, Values&... values) {
  (f.field(values), ...);
}

inline void transfer(Fields& f, armnn::OriginsDescriptor& d) {
  // A splitter's may count from the end.
  auto axis = static_cast<int32_t>(d.GetConcatAxis());
  uint32_t count = d.GetNumViews();
  uint32_t rank = d.GetNumDimensions();
  plain(f, axis, count, rank);
  const auto rows = views(f, d, rank, [&](uint32_t view) { return d.GetViewOrigin(view); });
  d = {static_cast<uint32_t>(rows.size()), rank};
  d.SetConcatAxis(axis);
  for (size_t i = 0; i < rows.size() * rank; ++i) {
    d.SetViewOriginCoord(i / rank, i % rank, rows[i / rank][i % rank]);
  }
}

inline void transfer(Fields& f, armnn::ViewsDescriptor& d) {
  armnn::OriginsDescriptor origins = d.GetOrigins();
  f.table([&](Fields& inner) { transfer(inner, origins); });
  const uint32_t rank = origins.GetNumDimensions();
  const auto rows =
      views(f, d.GetOrigins(), rank, [&](uint32_t view) { return d.GetViewSizes(view); });
  if (rows.size() != origins.GetNumViews()) {
    throw armnn::ParseException("it needs a size for each view");
  }
  d = {origins.GetNumViews(), rank};
  d.SetAxis(static_cast<int32_t>(origins.GetConcatAxis()));
  for (size_t i = 0; i < rows.size() * rank; ++i) {
    d.SetViewOriginCoord(i / rank, i % rank, origins.GetViewOrigin(i / rank)[i % rank]);
    d.SetViewSize(i / rank, i % rank, rows[i / rank][i % rank]);
  }
}

template <class Descriptor>
void padding_2d(Fields& f, Descriptor& d) {
  plain(f, d.m_PadLeft, d.m_PadRight, d.m_PadTop, d.m_PadBottom);
}

template <class Descriptor>
void pooling_rules(Fields& f, Descriptor& d) {
  up_to(f, d.m_OutputShapeRounding, armnn::OutputShapeRounding::Ceiling);
  up_to(f, d.m_PaddingMethod, armnn::PaddingMethod::Exclude);
  layout(f, d.m_DataLayout);
}

template <class Descriptor>
void lstm_flags(Fields& f, Descriptor& d) {
  flag(f, d.m_CifgEnabled, true);
  flag(f, d.m_PeepholeEnabled);
  flag(f, d.m_ProjectionEnabled);
  flag(f, d.m_LayerNormEnabled);
}

// clang-format off
inline void transfer(Fields& f, armnn::ActivationDescriptor& d) {
  up_to(f, d.m_Function, armnn::ActivationFunction::Gelu); plain(f, d.m_A, d.m_B);
}
inline void transfer(Fields& f, armnn::ArgMinMaxDescriptor& d) {
  up_to(f, d.m_Function, armnn::ArgMinMaxFunction::Max); plain(f, d.m_Axis);
}
inline void transfer(Fields& f, armnn::BatchMatMulDescriptor& d) {
  flag(f, d.m_TransposeX); flag(f, d.m_TransposeY); flag(f, d.m_AdjointX); flag(f, d.m_AdjointY);
  layout(f, d.m_DataLayoutX, nchw); layout(f, d.m_DataLayoutY, nchw);
}
inline void transfer(Fields& f, armnn::BatchNormalizationDescriptor& d) {
  plain(f, d.m_Eps); layout(f, d.m_DataLayout);
}
inline void transfer(Fields& f, armnn::BatchToSpaceNdDescriptor& d) {
  plain(f, d.m_BlockShape); pairs(f, d.m_Crops); layout(f, d.m_DataLayout);
}
inline void transfer(Fields& f, armnn::ChannelShuffleDescriptor& d) {
  plain(f, d.m_Axis, d.m_NumGroups);
}
inline void transfer(Fields& f, armnn::ComparisonDescriptor& d) {
  up_to(f, d.m_Operation, armnn::ComparisonOperation::NotEqual);
}
inline void transfer(Fields& f, armnn::Convolution2dDescriptor& d) {
  padding_2d(f, d); plain(f, d.m_StrideX, d.m_StrideY);
  f.field(d.m_DilationX, 1); f.field(d.m_DilationY, 1);
  flag(f, d.m_BiasEnabled); layout(f, d.m_DataLayout, nchw);
}
inline void transfer(Fields& f, armnn::Convolution3dDescriptor& d) {
  padding_2d(f, d); plain(f, d.m_PadFront, d.m_PadBack, d.m_StrideX, d.m_StrideY, d.m_StrideZ);
  f.field(d.m_DilationX, 1); f.field(d.m_DilationY, 1); f.field(d.m_DilationZ, 1);
  flag(f, d.m_BiasEnabled); layout(f, d.m_DataLayout, ndhwc);
}
inline void transfer(Fields& f, armnn::DetectionPostProcessDescriptor& d) {
  plain(f, d.m_MaxDetections, d.m_MaxClassesPerDetection, d.m_DetectionsPerClass,
        d.m_NmsScoreThreshold, d.m_NmsIouThreshold, d.m_NumClasses);
  flag(f, d.m_UseRegularNms); plain(f, d.m_ScaleX, d.m_ScaleY, d.m_ScaleW, d.m_ScaleH);
}
inline void transfer(Fields& f, armnn::ElementwiseBinaryDescriptor& d) {
  up_to(f, d.m_Operation, armnn::BinaryOperation::Power);
}
inline void transfer(Fields& f, armnn::ElementwiseUnaryDescriptor& d) {
  using enum armnn::UnaryOperation;
  choice(f, d.m_Operation, {Abs, Rsqrt, Sqrt, Exp, Neg, LogicalNot, Log, Sin, Ceil});
}
inline void transfer(Fields& f, armnn::FillDescriptor& d) { plain(f, d.m_Value); }
inline void transfer(Fields& f, armnn::FullyConnectedDescriptor& d) {
  flag(f, d.m_BiasEnabled); flag(f, d.m_TransposeWeightMatrix); flag(f, d.m_ConstantWeights, true);
}
inline void transfer(Fields& f, armnn::GatherDescriptor& d) { plain(f, d.m_Axis); }
inline void transfer(Fields& f, armnn::InstanceNormalizationDescriptor& d) {
  plain(f, d.m_Gamma, d.m_Beta, d.m_Eps); layout(f, d.m_DataLayout);
}
inline void transfer(Fields& f, armnn::L2NormalizationDescriptor& d) {
  layout(f, d.m_DataLayout, nchw); f.field(d.m_Eps, 1e-12F);
}
inline void transfer(Fields& f, armnn::LogicalBinaryDescriptor& d) {
  up_to(f, d.m_Operation, armnn::LogicalBinaryOperation::LogicalOr);
}
inline void transfer(Fields& f, armnn::LstmDescriptor& d) {
  plain(f, d.m_ActivationFunc, d.m_ClippingThresCell, d.m_ClippingThresProj);
  lstm_flags(f, d); flag(f, d.m_TimeMajor);
}
inline void transfer(Fields& f, armnn::MeanDescriptor& d) {
  plain(f, d.m_Axis); flag(f, d.m_KeepDims);
}
inline void transfer(Fields& f, armnn::NormalizationDescriptor& d) {
  up_to(f, d.m_NormChannelType, armnn::NormalizationAlgorithmChannel::Within);
  up_to(f, d.m_NormMethodType, armnn::NormalizationAlgorithmMethod::LocalBrightness);
  plain(f, d.m_NormSize, d.m_Alpha, d.m_Beta, d.m_K); layout(f, d.m_DataLayout, nchw);
}
inline void transfer(Fields& f, armnn::PadDescriptor& d) {
  pairs(f, d.m_PadList); plain(f, d.m_PadValue);
  up_to(f, d.m_PaddingMode, armnn::PaddingMode::Symmetric);
}
inline void transfer(Fields& f, armnn::PermuteDescriptor& d) { permutation(f, d.m_DimMappings); }
inline void transfer(Fields& f, armnn::Pooling2dDescriptor& d) {
  up_to(f, d.m_PoolType, armnn::PoolingAlgorithm::L2); padding_2d(f, d);
  plain(f, d.m_PoolWidth, d.m_PoolHeight, d.m_StrideX, d.m_StrideY); pooling_rules(f, d);
}
inline void transfer(Fields& f, armnn::Pooling3dDescriptor& d) {
  up_to(f, d.m_PoolType, armnn::PoolingAlgorithm::L2); padding_2d(f, d);
  plain(f, d.m_PadFront, d.m_PadBack, d.m_PoolWidth, d.m_PoolHeight, d.m_PoolDepth, d.m_StrideX,
        d.m_StrideY, d.m_StrideZ);
  pooling_rules(f, d);
}
inline void transfer(Fields& f, armnn::QLstmDescriptor& d) {
  lstm_flags(f, d);
  plain(f, d.m_CellClip, d.m_ProjectionClip, d.m_InputIntermediateScale,
        d.m_ForgetIntermediateScale, d.m_CellIntermediateScale, d.m_OutputIntermediateScale,
        d.m_HiddenStateZeroPoint, d.m_HiddenStateScale);
}
inline void transfer(Fields& f, armnn::ReduceDescriptor& d) {
  flag(f, d.m_KeepDims); plain(f, d.m_vAxis);
  up_to(f, d.m_ReduceOperation, armnn::ReduceOperation::Prod);
}
inline void transfer(Fields& f, armnn::ReshapeDescriptor& d) { shape(f, d.m_TargetShape); }
inline void transfer(Fields& f, armnn::ResizeBilinearDescriptor& d) {
  plain(f, d.m_TargetWidth, d.m_TargetHeight); layout(f, d.m_DataLayout);
  flag(f, d.m_AlignCorners); flag(f, d.m_HalfPixelCenters);
}
inline void transfer(Fields& f, armnn::ResizeDescriptor& d) {
  plain(f, d.m_TargetHeight, d.m_TargetWidth);
  choice(f, d.m_Method, {armnn::ResizeMethod::NearestNeighbor, armnn::ResizeMethod::Bilinear});
  layout(f, d.m_DataLayout); flag(f, d.m_AlignCorners); flag(f, d.m_HalfPixelCenters);
}
inline void transfer(Fields& f, armnn::SliceDescriptor& d) { plain(f, d.m_Begin, d.m_Size); }
inline void transfer(Fields& f, armnn::SoftmaxDescriptor& d) {
  plain(f, d.m_Beta); f.field(d.m_Axis, -1);
}
inline void transfer(Fields& f, armnn::SpaceToBatchNdDescriptor& d) {
  plain(f, d.m_BlockShape); pairs(f, d.m_PadList); layout(f, d.m_DataLayout);
}
inline void transfer(Fields& f, armnn::SpaceToDepthDescriptor& d) {
  plain(f, d.m_BlockSize); layout(f, d.m_DataLayout);
}
inline void transfer(Fields& f, armnn::StackDescriptor& d) {
  plain(f, d.m_Axis, d.m_NumInputs); shape(f, d.m_InputShape);
}
inline void transfer(Fields& f, armnn::StridedSliceDescriptor& d) {
  plain(f, d.m_Begin, d.m_End, d.m_Stride, d.m_BeginMask, d.m_EndMask, d.m_ShrinkAxisMask,
        d.m_EllipsisMask, d.m_NewAxisMask);
  layout(f, d.m_DataLayout);
}
inline void transfer(Fields& f, armnn::TileDescriptor& d) { plain(f, d.m_Multiples); }
inline void transfer(Fields& f, armnn::TransposeConvolution2dDescriptor& d) {
  padding_2d(f, d); plain(f, d.m_StrideX, d.m_StrideY);
  flag(f, d.m_BiasEnabled); layout(f, d.m_DataLayout, nchw);
}
inline void transfer(Fields& f, armnn::TransposeDescriptor& d) { permutation(f, d.m_DimMappings); }
// clang-format on

/// It differs from Softmax only in the beta that is absent.
inline void transfer_log_softmax(Fields& f, armnn::SoftmaxDescriptor& d) {
  f.field(d.m_Beta, 1);
  f.field(d.m_Axis, -1);
}

}  // namespace ulna::compat::file
