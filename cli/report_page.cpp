#include "report_page.hpp"

#include <algorithm>
#include <filesystem>
#include <map>

#include "support/json.hpp"
#include "using_support.hpp"

namespace ulna::cli {
namespace {

constexpr std::string_view page_style = R"(
body { font: 15px/1.45 system-ui, sans-serif; color: #1f2937; max-width: 64rem; margin: 2rem auto; padding: 0 1rem }
h1 { overflow-wrap: anywhere } h2 { margin: 2rem 0 .25rem } p, small { color: #596273 } p { margin-top: 0 }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .25rem .6rem; border-bottom: 1px solid #e5e7eb }
.clipped { max-width: 30rem; overflow: hidden; white-space: nowrap; text-overflow: ellipsis }
.name { overflow-wrap: anywhere } .number { text-align: right; font-variant-numeric: tabular-nums }
.bar { width: 12rem } .bar div { height: .8rem; margin-top: .25rem; min-width: 1px; background: #2563eb }
summary { cursor: pointer; color: #596273; font-size: .85em }
svg { width: 100%; font-size: 13px } svg rect { stroke: white; stroke-width: .5 } svg rect:hover { stroke: black; stroke-width: 2 }
)";

constexpr std::string_view block_colours[] = {"#2563eb", "#0891b2", "#059669",
                                              "#d97706", "#7c3aed", "#db2777"};

std::string html_text(std::string_view text) {
  std::string escaped;
  for (const char letter : to_valid_utf8(text)) {
    const bool is_markup = std::string_view("&<>\"'").find(letter) != std::string_view::npos;
    escaped += is_markup ? format("&#{};", +letter) : std::string(1, letter);
  }
  return escaped;
}

std::string summary_table(const Measurements& measured, const std::vector<Input>& inputs) {
  std::string html = "<table id=summary>";
  for (const auto& [title, text] : measured.rows(inputs)) {
    html += format("<tr><th>{}<td class=name>{}\n", title, html_text(text));
  }
  return html + "</table>";
}

std::string layer_cell(const LayerTime& layer) {
  std::string html = format("<div class=clipped title='{0}'>{0}</div>", html_text(layer.layer));
  if (!layer.fused_layers.empty()) {
    html += format("<details><summary>and {} fused with it</summary><small>{}</small></details>",
                   layer.fused_layers.size(), html_text(join(layer.fused_layers)));
  }
  return html;
}

std::string time_section(const Measurements& measured) {
  const std::vector<LayerTime> layers = measured.slowest_layers();
  const double total = measured.layers_ms();
  std::string html = format(
      "<h2>Time by layer</h2><p>The slowest first. They come to {:.4g} ms.</p><table id=times>"
      "<tr><th>Layer<th>Operator<th>Backend<th class=number>ms<th class=number>Share<th>\n",
      total);
  for (const LayerTime& layer : layers) {
    html += format(
        "<tr><td class=name>{}<td>{}<td>{}<td class=number>{:.4f}<td class=number>{:.1f}%"
        "<td class=bar><div style='width:{:.1f}%'></div>\n",
        layer_cell(layer), html_text(layer.op), html_text(layer.backend), layer.ms,
        100 * layer.ms / total, 100 * layer.ms / layers[0].ms);
  }
  return html + "</table>";
}

std::string placement_section(const Measurements& measured) {
  std::map<std::tuple<std::string, std::string, std::string>, std::vector<std::string>> groups;
  for (const auto& [layer, op, backend, reason] : measured.placements) {
    groups[{backend, op, reason}].push_back(layer);
  }
  std::string html =
      "<h2>Placement</h2><table id=placement>"
      "<tr><th>Backend<th>Operator<th>Layers<th>Why not an earlier backend\n";
  for (const auto& [key, layers] : groups) {
    const auto& [backend, op, reason] = key;
    html += format(
        "<tr><td>{}<td>{}<td class=name><details><summary>{}</summary><small>{}</small></details>"
        "<td class=name>{}\n",
        html_text(backend), html_text(op), layers.size(), html_text(join(layers)),
        html_text(reason));
  }
  return html + "</table>";
}

/// Steps run from left to right, and offsets from the bottom up.
std::string arena_picture(const Outline& outline, size_t bytes) {
  constexpr double left = 70;
  constexpr double width = 920;
  constexpr double top = 10;
  constexpr double height = 360;
  const double per_step = width / static_cast<double>(outline.nodes.size());
  const double per_byte = height / static_cast<double>(bytes);
  std::string svg = "<svg id=arena viewBox='0 0 1000 400' role=img>";
  for (size_t quarter = 0; quarter <= 4; ++quarter) {
    const double y = top + height * static_cast<double>(4 - quarter) / 4;
    svg += format(
        "<path d='M{0} {1}h{2}' stroke='#d1d5db'/><text x={3} y={4} text-anchor=end>{5}</text>",
        left, y, width, left - 6, y + 4, bytes_text(bytes * quarter / 4));
  }
  for (const auto& [block, offset] : outline.arena) {
    svg += format(
        "<rect x={:.2f} y={:.2f} width={:.2f} height={:.2f} fill='{}'>"
        "<title>{}\n{} at offset {}, steps {} to {}</title></rect>\n",
        left + per_step * block.first_step,
        top + height - per_byte * static_cast<double>(offset + block.size),
        per_step * (block.last_step - block.first_step + 1),
        per_byte * static_cast<double>(block.size),
        block_colours[block.first_step % std::size(block_colours)],
        html_text(outline.nodes[block.first_step].layer), bytes_text(block.size), offset,
        block.first_step + 1, block.last_step + 1);
  }
  return svg + format(
                   "<text x={0} y=390>step 1</text><text x={1} y=390 text-anchor=end>step "
                   "{2}</text></svg>",
                   left, left + width, outline.nodes.size());
}

std::string arena_section(const Outline& outline) {
  size_t bytes = 0;
  for (const auto& [block, offset] : outline.arena) {
    bytes = std::max(bytes, offset + block.size);
  }
  if (bytes == 0) {
    return "<h2>Arena</h2><p>This model needs no working memory on the host.</p>";
  }
  return format(
      "<h2>Arena</h2><p>The {} of working memory on the host. Each block is a tensor or a step's "
      "scratch space: as wide as it lives, and as high as it is large. Point at one for its "
      "layer.</p>{}",
      bytes_text(bytes), arena_picture(outline, bytes));
}

}  // namespace

std::string report_page(const std::string& model_path, const Measurements& measured,
                        const std::vector<Input>& inputs, const Outline& outline) {
  const std::string title = html_text(std::filesystem::path(model_path).filename().string());
  return format(
      "<!doctype html>\n<html lang=en><meta charset=utf-8>"
      "<meta name=viewport content='width=device-width'><title>{0}</title><style>{1}</style>\n"
      "<h1>{0}</h1><p>Measured by Ulna {2}.</p>\n{3}\n{4}\n{5}\n{6}\n</html>\n",
      title, page_style, version(), summary_table(measured, inputs), arena_section(outline),
      time_section(measured), placement_section(measured));
}

}  // namespace ulna::cli
