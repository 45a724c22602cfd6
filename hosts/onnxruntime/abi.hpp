#pragma once

#include <cstddef>
#include <cstdint>

// What the provider uses of ONNX Runtime's C interface, so that building needs none of its headers.
// The names are the host's own. tests/python/test_provider_abi.py holds each line against the
// real headers.

namespace ulna::ort {

/// The host's minor version that first has all of this. It reads no later field of our structs.
constexpr uint32_t api_version = 23;

struct OrtAllocator;
struct OrtApi;
struct OrtDataTransferImpl;
struct OrtEnv;
struct OrtEpApi;
struct OrtEpDevice;
struct OrtEpGraphSupportInfo;
struct OrtGraph;
struct OrtHardwareDevice;
struct OrtKernelContext;
struct OrtKeyValuePairs;
struct OrtLogger;
struct OrtMemoryInfo;
struct OrtNode;
struct OrtNodeComputeContext;
struct OrtNodeFusionOptions;
struct OrtOpAttr;
struct OrtRunOptions;
struct OrtSession;
struct OrtSessionOptions;
struct OrtStatus;
struct OrtTensorTypeAndShapeInfo;
struct OrtTypeInfo;
struct OrtValue;
struct OrtValueInfo;

enum OrtErrorCode : int { ORT_INVALID_ARGUMENT = 2, ORT_EP_FAIL = 11 };
enum OrtLoggingLevel : int {
  ORT_LOGGING_LEVEL_INFO = 1,
  ORT_LOGGING_LEVEL_WARNING = 2,
  ORT_LOGGING_LEVEL_FATAL = 4,
};
enum OrtHardwareDeviceType : int { OrtHardwareDeviceType_CPU = 0 };
enum ONNXType : int { ONNX_TYPE_TENSOR = 1 };
/// Its values are those of TensorProto.DataType.
enum ONNXTensorElementDataType : int {};
enum OrtOpAttrType : int {
  ORT_OP_ATTR_INT = 1,
  ORT_OP_ATTR_INTS = 2,
  ORT_OP_ATTR_FLOAT = 3,
  ORT_OP_ATTR_FLOATS = 4,
  ORT_OP_ATTR_STRING = 5,
  ORT_OP_ATTR_STRINGS = 6,
  ORT_OP_ATTR_TENSOR = 8,
};

struct OrtApiBase {
  const OrtApi* (*GetApi)(uint32_t version);
  const char* (*GetVersionString)();
};

// The structs that the provider fills in. A `void*` is an optional function that it leaves null.

struct OrtNodeComputeInfo {
  uint32_t ort_version_supported;
  OrtStatus* (*CreateState)(OrtNodeComputeInfo*, OrtNodeComputeContext*, void** state);
  OrtStatus* (*Compute)(OrtNodeComputeInfo*, void* state, OrtKernelContext*);
  void (*ReleaseState)(OrtNodeComputeInfo*, void* state);
};

struct OrtEp {
  uint32_t ort_version_supported;
  const char* (*GetName)(const OrtEp*);
  OrtStatus* (*GetCapability)(OrtEp*, const OrtGraph*, OrtEpGraphSupportInfo*);
  OrtStatus* (*Compile)(OrtEp*, const OrtGraph**, const OrtNode** fused_nodes, size_t count,
                        OrtNodeComputeInfo**, OrtNode** context_nodes);
  void (*ReleaseNodeComputeInfos)(OrtEp*, OrtNodeComputeInfo**, size_t count);
  void* GetPreferredDataLayout;
  void* ShouldConvertDataLayoutForOp;
  void* SetDynamicOptions;
  void* OnRunStart;
  void* OnRunEnd;
  void* CreateAllocator;
  void* CreateSyncStreamForDevice;
  void* GetCompiledModelCompatibilityInfo;
};

struct OrtEpFactory {
  uint32_t ort_version_supported;
  const char* (*GetName)(const OrtEpFactory*);
  const char* (*GetVendor)(const OrtEpFactory*);
  OrtStatus* (*GetSupportedDevices)(OrtEpFactory*, const OrtHardwareDevice* const*, size_t count,
                                    OrtEpDevice**, size_t capacity, size_t* supported);
  OrtStatus* (*CreateEp)(OrtEpFactory*, const OrtHardwareDevice* const*,
                         const OrtKeyValuePairs* const* metadata, size_t count,
                         const OrtSessionOptions*, const OrtLogger*, OrtEp**);
  void (*ReleaseEp)(OrtEpFactory*, OrtEp*);
  uint32_t (*GetVendorId)(const OrtEpFactory*);
  const char* (*GetVersion)(const OrtEpFactory*);
  void* ValidateCompiledModelCompatibilityInfo;
  OrtStatus* (*CreateAllocator)(OrtEpFactory*, const OrtMemoryInfo*, const OrtKeyValuePairs*,
                                OrtAllocator**);
  void (*ReleaseAllocator)(OrtEpFactory*, OrtAllocator*);
  OrtStatus* (*CreateDataTransfer)(OrtEpFactory*, OrtDataTransferImpl**);
  bool (*IsStreamAware)(const OrtEpFactory*);
  void* CreateSyncStreamForDevice;
};

/// The host's functions come in tables, which only ever grow at their ends. This is a place in one.
template <class Table, class Signature>
struct Entry {
  size_t index;

  Signature* in(const Table* table) const {
    return reinterpret_cast<Signature* const*>(table)[index];
  }
};

template <class Signature>
using Function = Entry<OrtApi, Signature>;

/// Most give null, or else a status that says why they failed.
template <class... Parameters>
using Call = Function<OrtStatus*(Parameters...)>;
template <class... Parameters>
using EpCall = Entry<OrtEpApi, OrtStatus*(Parameters...)>;

constexpr Function<OrtStatus*(OrtErrorCode, const char*)> CreateStatus{0};
constexpr Function<const char*(const OrtStatus*)> GetErrorMessage{2};
constexpr Function<void(OrtStatus*)> ReleaseStatus{93};
constexpr Call<const OrtLogger*, OrtLoggingLevel, const char*, const char*, int, const char*>
    Logger_LogMessage{247};

constexpr Function<const OrtEpApi*()> GetEpApi{317};
constexpr Function<OrtHardwareDeviceType(const OrtHardwareDevice*)> HardwareDevice_Type{307};
constexpr EpCall<OrtEpFactory*, const OrtHardwareDevice*, const OrtKeyValuePairs*,
                 const OrtKeyValuePairs*, OrtEpDevice**>
    CreateEpDevice{0};
constexpr EpCall<OrtEpGraphSupportInfo*, const OrtNode* const*, size_t, const OrtNodeFusionOptions*>
    EpGraphSupportInfo_AddNodesToFuse{2};

constexpr Call<const OrtSessionOptions*, OrtKeyValuePairs**> GetSessionOptionsConfigEntries{379};
constexpr Function<void(const OrtKeyValuePairs*, const char* const**, const char* const**, size_t*)>
    GetKeyValuePairs{298};
constexpr Function<void(OrtKeyValuePairs*)> ReleaseKeyValuePairs{300};

constexpr Call<OrtLoggingLevel, const char*, OrtEnv**> CreateEnv{3};
constexpr Function<void(OrtEnv*)> ReleaseEnv{92};
constexpr Call<OrtSessionOptions**> CreateSessionOptions{10};
constexpr Call<OrtSessionOptions*, int> SetIntraOpNumThreads{24};
constexpr Call<OrtSessionOptions*, int> SetSessionLogSeverityLevel{22};
constexpr Function<void(OrtSessionOptions*)> ReleaseSessionOptions{100};
constexpr Call<const OrtEnv*, const void*, size_t, const OrtSessionOptions*, OrtSession**>
    CreateSessionFromArray{8};
constexpr Call<OrtSession*, const OrtRunOptions*, const char* const*, const OrtValue* const*,
               size_t, const char* const*, size_t, OrtValue**>
    Run{9};
constexpr Function<void(OrtSession*)> ReleaseSession{95};

constexpr Call<const OrtGraph*, const char**> Graph_GetModelPath{334};
constexpr Call<const OrtGraph*, size_t*> Graph_GetNumOperatorSets{336};
constexpr Call<const OrtGraph*, const char**, int64_t*, size_t> Graph_GetOperatorSets{337};
constexpr Call<const OrtGraph*, size_t*> Graph_GetNumNodes{344};
constexpr Call<const OrtGraph*, const OrtNode**, size_t> Graph_GetNodes{345};
constexpr Call<const OrtGraph*, const OrtNode**> Graph_GetParentNode{346};

constexpr Call<const OrtNode*, const char**> Node_GetName{349};
constexpr Call<const OrtNode*, const char**> Node_GetOperatorType{350};
constexpr Call<const OrtNode*, const char**> Node_GetDomain{351};
constexpr Call<const OrtNode*, int*> Node_GetSinceVersion{352};
constexpr Call<const OrtNode*, size_t*> Node_GetNumInputs{353};
constexpr Call<const OrtNode*, const OrtValueInfo**, size_t> Node_GetInputs{354};
constexpr Call<const OrtNode*, size_t*> Node_GetNumOutputs{355};
constexpr Call<const OrtNode*, const OrtValueInfo**, size_t> Node_GetOutputs{356};
constexpr Call<const OrtNode*, size_t*> Node_GetNumImplicitInputs{357};
constexpr Call<const OrtNode*, const OrtValueInfo**, size_t> Node_GetImplicitInputs{358};
constexpr Call<const OrtNode*, size_t*> Node_GetNumAttributes{359};
constexpr Call<const OrtNode*, const OrtOpAttr**, size_t> Node_GetAttributes{360};
constexpr Call<const OrtNode*, size_t*> Node_GetNumSubgraphs{365};
constexpr Call<const OrtNode*, const char**> Node_GetEpName{368};

constexpr Call<const OrtOpAttr*, const char**> OpAttr_GetName{364};
constexpr Call<const OrtOpAttr*, OrtOpAttrType*> OpAttr_GetType{363};
constexpr Call<const OrtOpAttr*, OrtOpAttrType, void*, size_t, size_t*> ReadOpAttr{272};
constexpr Call<const OrtOpAttr*, OrtValue**> OpAttr_GetTensorAttributeAsOrtValue{362};

constexpr Call<const OrtValueInfo*, const char**> GetValueInfoName{289};
constexpr Call<const OrtValueInfo*, const OrtTypeInfo**> GetValueInfoTypeInfo{290};
constexpr Call<const OrtValueInfo*, bool*> ValueInfo_IsConstantInitializer{331};
constexpr Call<const OrtValueInfo*, bool*> ValueInfo_IsFromOuterScope{332};
constexpr Call<const OrtValueInfo*, const OrtValue**> ValueInfo_GetInitializerValue{326};

constexpr Call<const OrtTypeInfo*, ONNXType*> GetOnnxTypeFromTypeInfo{56};
constexpr Call<const OrtTypeInfo*, const OrtTensorTypeAndShapeInfo**> CastTypeInfoToTensorInfo{55};
constexpr Call<const OrtTensorTypeAndShapeInfo*, ONNXTensorElementDataType*> GetTensorElementType{
    60};
constexpr Call<const OrtTensorTypeAndShapeInfo*, size_t*> GetDimensionsCount{61};
constexpr Call<const OrtTensorTypeAndShapeInfo*, int64_t*, size_t> GetDimensions{62};
constexpr Function<void(OrtTensorTypeAndShapeInfo*)> ReleaseTensorTypeAndShapeInfo{99};
/// Only from 1.24.
constexpr Function<bool(const OrtTensorTypeAndShapeInfo*)> TensorTypeAndShape_HasShape{390};

constexpr Call<const OrtValue*, OrtTensorTypeAndShapeInfo**> GetTensorTypeAndShape{65};
constexpr Call<const OrtValue*, size_t*> GetTensorSizeInBytes{318};
constexpr Call<const OrtValue*, const void**> GetTensorData{378};
constexpr Call<OrtValue*, void**> GetTensorMutableData{51};
constexpr Function<void(OrtValue*)> ReleaseValue{96};

constexpr Call<const OrtKernelContext*, size_t, const OrtValue**> KernelContext_GetInput{90};
constexpr Call<OrtKernelContext*, size_t, const int64_t*, size_t, OrtValue**>
    KernelContext_GetOutput{91};

}  // namespace ulna::ort
