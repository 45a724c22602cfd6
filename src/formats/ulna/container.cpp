#include "formats/ulna/container.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <filesystem>
#include <utility>

#include "base/arithmetic.hpp"
#include "base/checksum.hpp"
#include "base/error.hpp"
#include "base/source_file.hpp"
#include "platform/input_file.hpp"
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

enum class Kind : uint64_t {
  model = 1,
  signature,
  external_location,
  external_file,
  prepared,
  input_shape
};

/// A row of the table, which follows the header. The section's checksums follow its bytes.
struct Row {
  Kind kind;
  uint64_t offset;
  uint64_t size;
  Key key;
};

struct Section {
  Kind kind;
  SharedBytes bytes;
  Key key{};
};

constexpr size_t table_offset = magic.size() + sizeof(Header);

template <class T>
std::string_view as_text(std::span<T> items) {
  return {reinterpret_cast<const char*>(items.data()), items.size_bytes()};
}

Header read_header(const FileSpan& file) {
  require(file.size() >= table_offset, "the .ulna file is cut off: it has only {} bytes",
          file.size());
  Header header{};
  std::memcpy(&header, file.slice(magic.size(), sizeof header).read().begin(), sizeof header);
  if (header.version != format_version) {
    unsupported("the .ulna file has the format version {}; this release reads version {}",
                header.version, format_version);
  }
  require(header.file_size <= file.size(), "the .ulna file is cut off: it has {} bytes of {}",
          file.size(), header.file_size);
  return header;
}

std::vector<Row> read_table(const FileSpan& file) {
  const Header header = read_header(file);
  const size_t size = header.section_count * sizeof(Row);
  const SharedBytes bytes =
      file.slice(table_offset, size <= file.size() - table_offset ? size : 0).read();
  const std::string_view table = bytes.text();
  require(table.size() == size && size > 0 && checksum(table) == header.table_checksum,
          "the .ulna file is damaged: its table fails its checksum");
  std::vector<Row> rows(header.section_count);
  std::memcpy(rows.data(), table.data(), size);

  size_t end = table_offset + size;
  for (const Row& row : rows) {
    require(row.offset >= end && row.offset % section_alignment == 0 && row.offset <= file.size() &&
                row.size <= file.size() &&
                row.size + checksums_size(row.size) <= file.size() - row.offset,
            "the .ulna file is damaged: a section lies at {}, with {} bytes", row.offset, row.size);
    end = row.offset + row.size + checksums_size(row.size);
  }
  return rows;
}

SharedBytes checked(const FileSpan& section, const SharedBytes& checksums) {
  return read_checked(SourceFile::open(section.read(), 0, checksums));
}

/// The rank and the dimensions as 8-byte numbers, and then the input's name.
SharedBytes input_shape_section(const std::string& name, const Shape& shape) {
  std::vector<int64_t> numbers{shape.rank()};
  numbers.insert(numbers.end(), shape.begin(), shape.end());
  return copy_bytes(std::string(as_text(std::span(numbers))) + name);
}

void read_input_shape(const SharedBytes& section, Source& source) {
  size_t offset = 0;
  const auto next_number = [&] {
    int64_t number = 0;
    std::memcpy(&number, section.slice(offset, sizeof number).begin(), sizeof number);
    offset += sizeof number;
    return number;
  };
  Shape shape;
  for (int64_t left = next_number(); left > 0; --left) {
    shape.push_back(next_number());
  }
  source.input_shapes[std::string(section.text().substr(offset))] = shape;
}

std::vector<Section> sections_of(const Source& source, const PreparedParts& prepared) {
  std::vector<Section> sections{{Kind::model, source.model_file()}};
  if (!source.signature.empty()) {
    sections.push_back({Kind::signature, copy_bytes(source.signature)});
  }
  for (const auto& [name, shape] : source.input_shapes) {
    sections.push_back({Kind::input_shape, input_shape_section(name, shape)});
  }
  for (const ExternalFile& file : source.external_files) {
    sections.push_back({Kind::external_location, copy_bytes(file.location)});
    sections.push_back({Kind::external_file, file.bytes});
  }
  const auto first_prepared = std::ssize(sections);
  for (const auto& [key, part] : prepared) {
    sections.push_back({Kind::prepared, part.bytes.read(), std::bit_cast<Key>(key)});
  }
  // So that the same session always gives the same file.
  std::sort(sections.begin() + first_prepared, sections.end(),
            [](const Section& a, const Section& b) { return a.key < b.key; });
  return sections;
}

/// Goes through the bytes as they were loaded, with only a piece of them in memory at a time.
void for_each_piece(const SharedBytes& bytes, FunctionRef<void(std::string_view)> visit) {
  constexpr size_t piece_bytes = 64 * checksum_chunk;
  for (size_t offset = 0; offset < bytes.size; offset += piece_bytes) {
    visit(read_checked(bytes.slice(offset, std::min(piece_bytes, bytes.size - offset))).text());
  }
}

void verify_bytes(const SharedBytes& bytes) {
  for_each_piece(bytes, [](std::string_view) {});
}

void refuse_to_replace_source(const Source& source, const std::string& path) {
  std::vector<std::string> inputs = source.data_paths;
  if (!source.is_saved) {
    inputs.push_back(source.path);
  }
  for (const std::string& input : inputs) {
    if (std::error_code missing; std::filesystem::equivalent(input, path, missing)) {
      fail(ErrorKind::file, "cannot write '{}': the model was read from it; give another name",
           path);
    }
  }
}

}  // namespace

bool is_container(std::string_view start) { return start.starts_with(magic); }

Source read(const FileSpan& file, HoleFinder find_holes) {
  Source source{.model = {}, .is_saved = true};
  std::string location;
  for (const Row& row : read_table(file)) {
    const FileSpan bytes = file.slice(row.offset, row.size);
    // They are read now, so that they go on vouching for this file if another takes its place.
    const SharedBytes checksums =
        file.slice(row.offset + row.size, checksums_size(row.size)).read();
    switch (row.kind) {
      case Kind::model:
        source.model = open_source_file(bytes, 0, checksums, find_holes);
        break;
      case Kind::signature:
        source.signature = checked(bytes, checksums).text();
        break;
      case Kind::input_shape:
        read_input_shape(checked(bytes, checksums), source);
        break;
      case Kind::external_location:
        location = checked(bytes, checksums).text();
        break;
      case Kind::external_file:
        source.external_files.push_back(
            {std::exchange(location, {}),
             open_source_file(bytes, source.external_files.size() + 1, checksums, &one_hole)});
        break;
      case Kind::prepared:
        source.prepared[std::bit_cast<Hash>(row.key)] = {bytes, checksums};
        break;
      default:
        break;  // A later release may add what can be done without.
    }
  }
  if (file.file() != nullptr) {
    file.file()->check_unchanged();
  }
  require(source.model.file != nullptr, "the .ulna file is damaged: it holds no model");
  return source;
}

void write(const Source& source, const PreparedParts& prepared, const std::string& path) {
  refuse_to_replace_source(source, path);
  const std::vector<Section> sections = sections_of(source, prepared);
  std::vector<Row> rows;
  size_t end = table_offset + sections.size() * sizeof(Row);
  for (const auto& [kind, bytes, key] : sections) {
    rows.push_back({kind, round_up(end, section_alignment), bytes.size, key});
    end = rows.back().offset + bytes.size + checksums_size(bytes.size);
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
    append(std::string(rows[i].offset - written, '\0'));
    std::vector<uint64_t> checksums;
    for_each_piece(sections[i].bytes, [&](std::string_view piece) {
      append(piece);
      for (size_t offset = 0; offset < piece.size(); offset += checksum_chunk) {
        checksums.push_back(checksum(piece.substr(offset, checksum_chunk)));
      }
    });
    append(as_text(std::span(checksums)));
  }
  file.sync();
  file.commit();
}

void verify(const Source& source) {
  verify_bytes(source.model);
  for (const ExternalFile& external : source.external_files) {
    verify_bytes(external.bytes);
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
      verify_bytes(model.slice(done, begin - done));
    }
    done = std::max(done, end);
  }
}

}  // namespace ulna::container
