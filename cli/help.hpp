#pragma once

// What --help says below the flags.

namespace ulna::cli {

constexpr const char* main_footer = R"(Examples:
  ulna run net.tflite cat.jpg --labels labels.txt
  ulna bench net.onnx --threads 2
  ulna check net.onnx --backend opencl
  ulna run --help

Exit status: 0 done; 1 the model, an input or a device was refused; 2 wrong usage.)";

constexpr const char* run_footer =
    R"(A picture is stretched to the input's size, and given its layout, channels and type. Without
--mean, --scale or metadata in the model, a float input gets pixel / 255, a uint8 input the pixel,
and an int8 input pixel - 128. With either flag, the other defaults to no change, and a quantised
input gets the result quantised. A folder runs the model once for each file in it.
With --feedback, the state goes on from each file to the next, in the order of their names.

Examples:
  ulna run net.tflite cat.jpg --labels labels.txt --top 3
  ulna run net.tflite cat.jpg --mean 127.5 --scale 1/127.5
  ulna run resnet.onnx cat.jpg --mean 123.7,116.3,103.5 --scale 1/58.4,1/57.1,1/57.4
  ulna run detector.tflite photos/ --output results
  ulna run sounds.tflite speech.wav
  ulna run vad.onnx frames/ sr=rate.npy --feedback stateN=state
  ulna run bert.onnx input_ids=ids.npy attention_mask=mask.npy --output results)";

constexpr const char* bench_footer =
    R"(An input without a file gets made-up values, and guessed sizes for its open dimensions.
With a range of shapes or a folder of inputs, new shapes are timed apart from repeats.
With --feedback, the state goes on from run to run. A cache does so for one token at a time, and
its mask grows with it; for more tokens, each run starts afresh.

Examples:
  ulna bench net.tflite --threads 1
  ulna bench detector.onnx --shape input=1x3x320x320 --runs 200 --json
  ulna bench bert.onnx --shape input_ids=1x4..128
  ulna bench detector.onnx photos/
  ulna bench decoder.onnx --feedback 'present.*=past_key_values.*' --shape input_ids=1x1
  ulna bench net.onnx --profile --trace trace.json --report report.html)";

constexpr const char* devices_footer = R"(Examples:
  ulna devices
  ulna devices --test --device Mali
  ULNA_CPU_ISA=portable ulna devices --json)";

constexpr const char* inspect_footer = R"(Examples:
  ulna inspect net.tflite
  ulna inspect bert.onnx --shape input_ids=1x128 --shape attention_mask=1x128 --json
  ulna inspect net.onnx --dot --optimized | dot -Tsvg > plan.svg)";

constexpr const char* check_footer =
    R"(The model is loaded and run once. An input without a file gets made-up values, and guessed
sizes for its open dimensions. If an output holds NaN, it names the first layer that gives one.

Examples:
  ulna check net.onnx
  ulna check net.tflite --backend opencl --no-fallback --json)";

constexpr const char* compare_footer =
    R"(Floats agree within a relative error of 1e-4, 1e-2 with fp16 or 8e-2 with bf16, and integers
only if they are the same. If the outputs differ, it names the first layer that does, and the
exit status is 1. It names the first layer that gives a NaN too, and outputs that are all NaN do
not agree.

Examples:
  ulna compare net.onnx                                     cpu against reference
  ulna compare net.onnx --backend opencl --against cpu
  ulna compare net.onnx --backend opencl --precision fp16   against the same in fp32
  ulna run net.onnx cat.jpg --output good --layers
  ulna compare net.onnx cat.jpg --saved good)";

constexpr const char* convert_footer =
    R"(The file holds the whole model, so it opens anywhere. On a machine like this one it loads faster.

Examples:
  ulna convert net.onnx
  ulna convert net.tflite gpu.ulna --backend opencl --tune)";

}  // namespace ulna::cli
