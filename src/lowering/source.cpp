#include "lowering/source.hpp"

#include "base/limits.hpp"
#include "base/source_file.hpp"

namespace ulna {

void fetch_unpacked_weights(const Source& source, const Limits& limits) {
  std::vector<const SourceFile*> files{source.model.file};
  for (const ExternalFile& external : source.external_files) {
    files.push_back(external.bytes.file);
  }
  std::erase(files, nullptr);
  double bytes = 0;
  for (const SourceFile* file : files) {
    bytes += static_cast<double>(file->expected_bytes());
  }
  check_limit("the bytes of the weights", bytes, "total_bytes", limits.total_bytes);
  for (const SourceFile* file : files) {
    file->fetch_expected();
  }
}

}  // namespace ulna
