#include "services/report_page.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>
#include <ranges>

namespace parka {
namespace {

constexpr size_t kMaxShownPartitions = 200;
constexpr size_t kMaxShownFiles = 60;
constexpr size_t kMaxShownInstants = 100;

constexpr std::string_view kPageHead = R"(<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width,initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root{color-scheme:light dark;--soft:#8882;--dim:light-dark(#5c6470,#a3abb8);--base:#3b7dd8;--small:#e39b2d;--log:#9a62c9}
body{font:15px/1.5 system-ui,sans-serif;max-width:64rem;margin:2rem auto;padding:0 1rem}
h1,p,code{overflow-wrap:anywhere}h1{margin:0}h2{margin:2rem 0 .3rem;font-size:1.15rem}
p{margin:.3rem 0;color:var(--dim)}code{background:var(--soft);padding:.1rem .35rem;border-radius:4px}
.figures{display:flex;flex-wrap:wrap;gap:.7rem;margin-top:1rem}
.figures div{flex:1;background:var(--soft);border-radius:8px;padding:.6rem .9rem;white-space:nowrap}
.figures b{display:block;font-size:1.4rem}.scroll{overflow-x:auto}
table{border-collapse:collapse;width:100%;font-variant-numeric:tabular-nums}
th{color:var(--dim);font-weight:500}th,td{text-align:left;padding:.25rem .6rem;border-bottom:1px solid var(--soft)}
.n{text-align:right;white-space:nowrap}.name{overflow-wrap:anywhere;min-width:8rem}
.bar{display:flex;gap:1px;height:14px;min-width:14rem}.bar i{min-width:2px}
.base{background:var(--base)}.small{background:var(--small)}.log{background:var(--log)}
.key{display:inline-block;width:.7em;height:.7em;margin:0 .3em 0 .8em}
</style>
)";

std::string Escaped(std::string_view text) {
  std::string html;
  for (const char c : text) {
    if (std::string_view("<>&\"'").find(c) == std::string_view::npos) {
      html += c;
    } else {
      html += fmt::format("&#{};", static_cast<int>(c));
    }
  }
  return html;
}

std::string ShellWord(const std::string& text) {
  if (std::ranges::all_of(text, [](unsigned char c) {
        return std::isalnum(c) != 0 || std::string_view("/:._-=").find(c) != std::string_view::npos;
      })) {
    return text;
  }
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + "'";
}

std::string Segment(std::string_view kind, double share, std::string_view title) {
  return fmt::format(R"(<i class="{}" style="width:{:.2f}%" title="{}"></i>)", kind, 100 * share,
                     title);
}

// Headings that start with '#' are over numbers.
std::string HtmlTable(const std::vector<std::string_view>& headings,
                      const std::vector<std::vector<std::string>>& rows) {
  std::string html = R"(<div class="scroll"><table><tr>)";
  for (const std::string_view heading : headings) {
    const bool numeric = heading.starts_with('#');
    html += fmt::format("<th{}>{}", numeric ? " class=n" : "", heading.substr(numeric ? 1 : 0));
  }
  for (const auto& row : rows) {
    html += "\n<tr>";
    for (size_t i = 0; i < row.size(); ++i) {
      html += fmt::format("<td{}>{}", headings[i].starts_with('#') ? " class=n" : "", row[i]);
    }
  }
  return html + "</table></div>\n";
}

std::string NameCell(std::string_view name) {
  return fmt::format("<div class=name>{}</div>",
                     name.empty() ? "(the whole table)" : Escaped(name));
}

std::string SummarySection(const TableInfo& info, const TableHealth& health) {
  const PartitionHealth& total = health.total;
  const auto names = [](const std::vector<std::string>& columns) {
    return columns.empty() ? "none" : Escaped(fmt::format("{}", fmt::join(columns, ", ")));
  };
  return fmt::format(
      "<title>{0}: table report</title>\n<h1>{0}</h1>\n<p>{1}</p>\n"
      "<p>{2}, version {3}. Key: {4}. Order by: {5}. Partition by: {6}.</p>\n"
      "<div class=figures><div><b>{7}</b>partitions</div><div><b>{8}</b>file groups</div>"
      "<div><b>{9}</b>in base files</div><div><b>{10}</b>log backlog</div>"
      "<div><b>{11}</b>log files</div></div>\n",
      Escaped(info.name), Escaped(info.uri),
      info.type == TableType::kCopyOnWrite ? "Copy-on-write" : "Merge-on-read", info.table_version,
      names(info.key), names(info.order_by), names(info.partition_by), health.partitions.size(),
      total.base_sizes.size(), FormatBytes(total.base_bytes), FormatBytes(total.log_bytes),
      total.log_files);
}

std::string AdviceSection(const TableInfo& info, const TableHealth& health) {
  std::vector<std::vector<std::string>> rows;
  for (auto [command, reason] : health.advice) {
    command.replace(command.find("TABLE"), 5, ShellWord(info.uri));
    rows.push_back({fmt::format("<code>parka {}</code>", Escaped(command)), Escaped(reason)});
  }
  return "<h2>What to run next</h2>\n" + (rows.empty()
                                              ? "<p>Nothing: no service has work to do.</p>\n"
                                              : HtmlTable({"Command", "Why"}, rows));
}

std::string PartitionSection(const TableHealth& health) {
  if (health.partitions.empty()) return "<h2>Files</h2>\n<p>The table has no files.</p>\n";
  std::vector<PartitionHealth> shown = health.partitions;
  std::ranges::stable_sort(shown, std::greater(), [](const PartitionHealth& partition) {
    return partition.small_files + partition.log_files;
  });
  shown.resize(std::min(shown.size(), kMaxShownPartitions));
  std::ranges::sort(shown, {}, &PartitionHealth::path);
  int64_t widest = 1;
  for (const auto& partition : shown)
    widest = std::max(widest, partition.base_bytes + partition.log_bytes);

  std::vector<std::vector<std::string>> rows;
  for (const PartitionHealth& partition : shown) {
    std::string bar = "<div class=bar>";
    const auto add = [&](std::string_view kind, int64_t bytes) {
      if (bytes > 0)
        bar += Segment(kind, static_cast<double>(bytes) / static_cast<double>(widest),
                       FormatBytes(bytes));
    };
    int64_t left = partition.base_bytes;
    for (const int64_t size : partition.base_sizes | std::views::take(kMaxShownFiles)) {
      add(size < health.small_file_bytes ? "small" : "base", size);
      left -= size;
    }
    add(partition.base_sizes.back() < health.small_file_bytes ? "small" : "base", left);
    add("log", partition.log_bytes);
    rows.push_back({NameCell(partition.path), bar + "</div>",
                    std::to_string(partition.base_sizes.size()), FormatBytes(partition.base_bytes),
                    std::to_string(partition.log_files), FormatBytes(partition.log_bytes)});
  }
  std::string html = fmt::format(
      R"(<h2>File sizes and log backlog</h2><p>Each piece of a bar is a file:<i class="key base"></i>)"
      R"(base file<i class="key small"></i>under {}<i class="key log"></i>all logs</p>)",
      FormatBytes(health.small_file_bytes));
  if (shown.size() < health.partitions.size()) {
    html +=
        fmt::format("<p>The {} partitions with the most small files and logs.</p>", shown.size());
  }
  return html +
         HtmlTable({"Partition", "Files", "#Groups", "#Base files", "#Logs", "#Log size"}, rows);
}

std::string ClusteringSection(const TableHealth& health) {
  const std::string heading = "<h2>How well files are clustered</h2>\n";
  if (health.clustering.empty()) {
    return heading + "<p>No partition has several row groups, so there is nothing to skip.</p>\n";
  }
  std::vector<std::vector<std::string>> rows;
  rows.reserve(health.clustering.size());
  for (const auto& [column, overlap] : health.clustering) {
    rows.push_back(
        {NameCell(column),
         "<div class=bar>" + Segment(overlap > 0.5 ? "small" : "base", overlap, "") + "</div>",
         fmt::format("{:.0f}%", 100 * overlap)});
  }
  return heading +
         fmt::format(
             "<p>How often two row groups of a partition overlap in a column. At 0% a filter "
             "on it reads the least; at 100% it skips nothing. Files sampled: {}.</p>",
             health.sampled_files) +
         HtmlTable({"Column", "", "#Overlap"}, rows);
}

std::string TimelineSection(const std::vector<InstantInfo>& timeline) {
  const auto count = [](int64_t rows) { return rows == 0 ? "" : std::to_string(rows); };
  std::vector<std::vector<std::string>> rows;
  for (const InstantInfo& instant :
       timeline | std::views::reverse | std::views::take(kMaxShownInstants)) {
    rows.push_back({Escaped(instant.requested), instant.action, Escaped(ToLower(instant.operation)),
                    instant.completed.empty() ? "<b>" + instant.state + "</b>" : instant.state,
                    count(instant.inserted), count(instant.updated), count(instant.deleted)});
  }
  return fmt::format("<h2>Timeline</h2>\n<p>The newest {} of {} active instants.</p>", rows.size(),
                     timeline.size()) +
         HtmlTable({"Instant", "Action", "Operation", "State", "#Inserted", "#Updated", "#Deleted"},
                   rows);
}

}  // namespace

std::string RenderReport(const TableInfo& info, const std::vector<InstantInfo>& timeline,
                         const TableHealth& health) {
  return std::string(kPageHead) + SummarySection(info, health) + AdviceSection(info, health) +
         PartitionSection(health) + ClusteringSection(health) + TimelineSection(timeline) +
         "</html>\n";
}

std::string HealthAsJson(const TableHealth& health) {
  using Ordered = nlohmann::ordered_json;
  const auto sizes = [](const PartitionHealth& files) {
    return Ordered{{"base_files", files.base_sizes.size()},
                   {"base_bytes", files.base_bytes},
                   {"small_files", files.small_files},
                   {"log_files", files.log_files},
                   {"log_bytes", files.log_bytes}};
  };
  Ordered all = sizes(health.total);
  all["small_file_bytes"] = health.small_file_bytes;
  all["advice"] = all["clustering"] = all["partitions"] = Ordered::array();
  for (const PartitionHealth& partition : health.partitions) {
    all["partitions"].emplace_back(sizes(partition))["path"] = partition.path;
  }
  for (const auto& [column, overlap] : health.clustering) {
    all["clustering"].push_back({{"column", column}, {"overlap", overlap}});
  }
  for (const auto& [command, reason] : health.advice) {
    all["advice"].push_back({{"command", "parka " + command}, {"reason", reason}});
  }
  return all.dump(-1, ' ', false, Ordered::error_handler_t::replace);
}

}  // namespace parka
