#include "formats/ulna/container.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "base/arithmetic.hpp"
#include "base/checksum.hpp"
#include "base/error.hpp"
#include "base/source_file.hpp"
#include "platform/output_file.hpp"

namespace ulna::container {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view magic = "\x89ULNA\r\n\x1a";
constexpr uint32_t format_version = 1;
constexpr size_t section_alignment = 64;

using Key = std::array<uint64_t, 2>;

/// It follows the magic number.
struct Header {
  uint32_t version;
  uint32_t section_count;
  uint64_t file_size;
  uint64_t table_checksum;
};

enum class Kind : uint64_t { model = 1, signature, external_location, external_file, prepared };

/// A row of the table, which follows the header. The section's checksums follow its bytes.
struct Row {
  Kind kind;
  uint64_t offset;
  uint64_t size;
  Key key;
};

struct Section {
  Kind kind;
  std::string_view bytes;
  Key key{};
};

constexpr size_t table_offset = magic.size() + sizeof(Header);

template <class T>
std::string_view as_text(std::span<T> items) {
  return {reinterpret_cast<const char*>(items.data()), items.size_bytes()};
}

Header read_header(const SharedBytes& file) {
  require(file.size >= table_offset, "the .ulna file is cut off: it has only {} bytes", file.size);
  Header header{};
  std::memcpy(&header, file.begin() + magic.size(), sizeof header);
  if (header.version != format_version) {
    unsupported("the .ulna file has the format version {}; this release reads version {}",
                header.version, format_version);
  }
  require(header.file_size <= file.size, "the .ulna file is cut off: it has {} bytes of {}",
          file.size, header.file_size);
  return header;
}

std::vector<Row> read_table(const SharedBytes& file) {
  const Header header = read_header(file);
  const size_t size = header.section_count * sizeof(Row);
  const std::string_view table = file.text().substr(table_offset, size);
  require(table.size() == size && size > 0 && checksum(table) == header.table_checksum,
          "the .ulna file is damaged: its table fails its checksum");
  std::vector<Row> rows(header.section_count);
  std::memcpy(rows.data(), table.data(), size);

  size_t end = table_offset + size;
  for (const Row& row : rows) {
    require(row.offset >= end && row.offset % section_alignment == 0 && row.offset <= file.size &&
                row.size <= file.size &&
                row.size + checksums_size(row.size) <= file.size - row.offset,
            "the .ulna file is damaged: a section lies at {}, with {} bytes", row.offset, row.size);
    end = row.offset + row.size + checksums_size(row.size);
  }
  return rows;
}

std::string checked_text(const SharedBytes& bytes, const SharedBytes& checksums) {
  SourceFile(bytes, 0, checksums).verify(bytes);
  return std::string(bytes.text());
}

std::vector<Section> sections_of(const Source& source, const PreparedParts& prepared) {
  std::vector<Section> sections{{Kind::model, source.model.text()}};
  if (!source.signature.empty()) {
    sections.push_back({Kind::signature, source.signature});
  }
  for (const ExternalFile& file : source.external_files) {
    sections.push_back({Kind::external_location, file.location});
    sections.push_back({Kind::external_file, file.bytes.text()});
  }
  const auto first_prepared = std::ssize(sections);
  for (const auto& [key, part] : prepared) {
    sections.push_back({Kind::prepared, part.bytes.text(), std::bit_cast<Key>(key)});
  }
  // So that the same session always gives the same file.
  std::sort(sections.begin() + first_prepared, sections.end(),
            [](const Section& a, const Section& b) { return a.key < b.key; });
  return sections;
}

std::vector<uint64_t> checksums_of(std::string_view bytes) {
  std::vector<uint64_t> sums;
  for (size_t offset = 0; offset < bytes.size(); offset += checksum_chunk) {
    sums.push_back(checksum(bytes.substr(offset, checksum_chunk)));
  }
  return sums;
}

}  // namespace

bool is_container(const SharedBytes& file) { return file.text().starts_with(magic); }

Source read(const SharedBytes& file) {
  Source source;
  std::string location;
  for (const Row& row : read_table(file)) {
    const SharedBytes bytes = file.slice(row.offset, row.size);
    const SharedBytes checksums = file.slice(row.offset + row.size, checksums_size(row.size));
    switch (row.kind) {
      case Kind::model:
        source.model = SourceFile::open(bytes, 0, checksums);
        break;
      case Kind::signature:
        source.signature = checked_text(bytes, checksums);
        break;
      case Kind::external_location:
        location = checked_text(bytes, checksums);
        break;
      case Kind::external_file:
        source.external_files.push_back(
            {std::exchange(location, {}),
             SourceFile::open(bytes, source.external_files.size() + 1, checksums)});
        break;
      case Kind::prepared:
        source.prepared[std::bit_cast<Hash>(row.key)] = {bytes, checksums};
        break;
      default:
        break;  // A later release may add what can be done without.
    }
  }
  require(source.model.file != nullptr, "the .ulna file is damaged: it holds no model");
  return source;
}

void write(const Source& source, const PreparedParts& prepared, const std::string& path) {
  // Fresh checksums would hide old damage.
  verify(source);
  const std::vector<Section> sections = sections_of(source, prepared);
  std::vector<Row> rows;
  size_t end = table_offset + sections.size() * sizeof(Row);
  for (const auto& [kind, bytes, key] : sections) {
    rows.push_back({kind, round_up(end, section_alignment), bytes.size(), key});
    end = rows.back().offset + bytes.size() + checksums_size(bytes.size());
  }
  const std::string_view table = as_text(std::span(rows));
  const Header header{format_version, static_cast<uint32_t>(rows.size()), end, checksum(table)};

  OutputFile file(path);
  size_t written = 0;
  const auto append = [&](std::string_view bytes) {
    file.write(bytes);
    written += bytes.size();
  };
  append(magic);
  append(as_text(std::span(&header, 1)));
  append(table);
  for (size_t i = 0; i < rows.size(); ++i) {
    const std::vector<uint64_t> checksums = checksums_of(sections[i].bytes);
    append(std::string(rows[i].offset - written, '\0'));
    append(sections[i].bytes);
    append(as_text(std::span(checksums)));
  }
  file.sync();
  file.commit();
}

void verify(const Source& source) {
  source.model.file->verify(source.model);
  for (const ExternalFile& external : source.external_files) {
    external.bytes.file->verify(external.bytes);
  }
}

void verify_all_but_weights(const Program& program) {
  const SharedBytes& model = program.source.model;
  std::vector<std::pair<size_t, size_t>> weights{{model.size, model.size}};
  for (const Routine& routine : program.routines) {
    for (const SlotInfo& slot : routine.slots) {
      const SharedBytes bytes = slot.constant ? slot.constant.stored_bytes() : SharedBytes();
      if (bytes.file == model.file) {
        const size_t begin = bytes.begin() - model.begin();
        weights.emplace_back(begin, begin + bytes.size);
      }
    }
  }
  std::sort(weights.begin(), weights.end());
  size_t done = 0;
  for (const auto& [begin, end] : weights) {
    if (begin > done) {
      model.file->verify(model.slice(done, begin - done));
    }
    done = std::max(done, end);
  }
}

}  // namespace ulna::container
