#include "cli/console.h"

#include <arrow/util/utf8.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <csignal>
#include <mutex>

namespace parka {
namespace {

using SteadyClock = std::chrono::steady_clock;

const SteadyClock::time_point kStart = SteadyClock::now();

struct ProgressLine {
  std::mutex mutex;
  double next_seconds = 0.25;
  bool is_shown = false;
};

ProgressLine progress_line;

arrow::StopSource& Stopper() {
  static arrow::StopSource source;
  return source;
}

std::string Grouped(int64_t count) {
  std::string digits = std::to_string(count);
  for (auto at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, ",");
  return digits;
}

bool DrivesTerminal(uint32_t code) {
  return code < ' ' || (code >= 0x7f && code <= 0x9f) || code == 0x61c || code == 0x200e ||
         code == 0x200f || (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

std::string WithEscapes(std::string_view text, bool is_json) {
  arrow::util::InitializeUTF8();
  std::string escaped;
  escaped.reserve(text.size());
  while (!text.empty()) {
    const auto lead = static_cast<uint8_t>(text[0]);
    const std::string_view bytes = text.substr(0, std::max(1, std::countl_one(lead)));
    const bool is_valid = lead < 0x80 || arrow::util::ValidateUTF8(bytes);
    uint32_t code = lead;
    if (is_valid && lead >= 0x80) {
      code &= 0xffU >> (bytes.size() + 1);
      for (const char next : bytes.substr(1)) code = code << 6 | (next & 0x3f);
    }
    if (is_valid && !DrivesTerminal(code)) {
      escaped += bytes;
    } else if (is_json || (is_valid && lead >= 0x80)) {
      escaped += fmt::format("\\u{:04x}", code);
    } else {
      escaped += fmt::format("\\x{:02x}", code);
    }
    text.remove_prefix(is_valid ? bytes.size() : 1);
  }
  return escaped;
}

void ShowProgress(const std::string& stage, int64_t done, int64_t total) {
  const std::lock_guard lock(progress_line.mutex);
  const double now = SecondsSinceStart();
  if (now < progress_line.next_seconds) return;
  progress_line.next_seconds = now + 0.1;
  progress_line.is_shown = true;
  fmt::print(stderr, "\r\033[K{}: {}{}", Printable(stage), Grouped(done),
             total > 0 ? " of " + Grouped(total) : "");
}

}  // namespace

void AttachConsole(Options& options) {
  options.stop = Stopper().token();
  struct sigaction action{};
  action.sa_handler = [](int signal) { Stopper().RequestStopFromSignal(signal); };
  action.sa_flags = SA_RESETHAND;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  // A file size limit should fail the write, which then rolls back.
  std::signal(SIGXFSZ, SIG_IGN);
  options.on_warning = [](const std::string& message) {
    PrintLine("parka: warning: " + message, stderr);
  };
  if (isatty(STDERR_FILENO) != 0) options.on_progress = ShowProgress;
}

int ExitCodeOf(const Status& status) {
  if (status.ok()) return 0;
  if (Is(status, ErrorKind::kUsage)) return 2;
  if (Is(status, ErrorKind::kConflict)) return 3;
  if (Is(status, ErrorKind::kSyncFailed)) return 5;
  return Is(status, ErrorKind::kInternal) ? 4 : 1;
}

void ClearProgress() {
  const std::lock_guard lock(progress_line.mutex);
  if (std::exchange(progress_line.is_shown, false)) fmt::print(stderr, "\r\033[K");
}

double SecondsSinceStart() {
  return std::chrono::duration<double>(SteadyClock::now() - kStart).count();
}

std::string Printable(std::string_view text) { return WithEscapes(text, /*is_json=*/false); }

std::string PrintableJson(std::string_view json) { return WithEscapes(json, /*is_json=*/true); }

std::string Counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", Grouped(count), noun, count == 1 ? "" : "s");
}

void PrintLine(std::string_view line, FILE* stream) {
  ClearProgress();
  fmt::print(stream, "{}\n", Printable(line));
}

void PrintJson(const JsonLine& line, FILE* stream) {
  ClearProgress();
  for (const JsonLine& one : line.is_array() ? line : JsonLine::array({line})) {
    fmt::print(stream, "{}\n", PrintableJson(JsonText(one)));
  }
}

void PrintColumns(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) line += fmt::format("{:<{}}  ", row[i], widths[i]);
    line.erase(line.find_last_not_of(' ') + 1);
    PrintLine(line);
  }
}

}  // namespace parka
