// URLs as Java's URI, URLEncoder and URLDecoder treat them.

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "base/encodings.h"
#include "base/text.h"
#include "sql/engine/scalar_function.h"

namespace parka::sql {
namespace {

bool IsLetterOrDigit(char c) { return (c & 0x80) == 0 && std::isalnum(c) != 0; }

bool IsMadeOf(std::string_view text, std::string_view marks) {
  return std::ranges::all_of(
      text, [&](char c) { return IsLetterOrDigit(c) || marks.find(c) != std::string_view::npos; });
}

// Beside `marks`, any part may hold escapes, and what is neither ASCII, a blank nor a control.
bool IsUrlPart(std::string_view text, std::string_view marks) {
  constexpr std::u16string_view kBlanks = u"\u1680\u2028\u2029\u202f\u205f\u3000";
  for (size_t at = 0; (at = text.find('%', at)) != std::string_view::npos;) {
    if (!CodeAt(text.substr(++at), 2)) return false;
  }
  std::u16string units;
  ToUtf16(text, units);
  return std::ranges::all_of(units, [&](char16_t unit) {
    if (unit > 0xa0) return (unit < 0x2000 || unit > 0x200a) && kBlanks.find(unit) == kBlanks.npos;
    const std::string c(1, static_cast<char>(unit));
    return IsMadeOf(c, "_-!.~'()*%") || IsMadeOf(c, marks);
  });
}

bool IsHost(std::string_view host) {
  in6_addr address{};
  if (host.starts_with('[') && host.ends_with(']'))
    return inet_pton(AF_INET6, std::string(host.substr(1, host.size() - 2)).c_str(), &address) == 1;
  const std::vector<std::string> labels = SplitList(host, '.');
  if (labels.empty() || host.starts_with('.') || host.find("..") != std::string_view::npos ||
      !IsMadeOf(host, "-.") || std::ranges::any_of(labels, [](const std::string& label) {
        return label.starts_with('-') || label.ends_with('-');
      })) {
    return false;
  }
  if (labels.size() == 1 || !IsAsciiDigit(labels.back()[0])) return true;
  return labels.size() == 4 && !host.ends_with('.') &&
         std::ranges::all_of(labels,
                             [](const auto& label) { return ParseAs<uint8_t>(label).has_value(); });
}

// One that names no server is still valid, but has neither a host nor a user.
bool ReadAuthority(std::string_view authority, StringMap& parts) {
  parts["AUTHORITY"] = authority;
  const size_t at = authority.find('@');
  const std::string_view user = authority.substr(0, at == std::string_view::npos ? 0 : at);
  const std::string_view server = authority.substr(at + 1);
  const size_t colon = server.find(':', server.starts_with('[') ? server.find(']') : 0);
  const std::string_view port = colon == std::string_view::npos ? "" : server.substr(colon + 1);
  if (!IsUrlPart(user, ";:&=+$,") || !IsHost(server.substr(0, colon)) ||
      !(port.empty() || (IsAllDigits(port) && ParseAs<int32_t>(port)))) {
    return IsUrlPart(authority, "$,;:@&=+");
  }
  parts["HOST"] = server.substr(0, colon);
  if (at != std::string_view::npos) parts["USERINFO"] = user;
  return true;
}

// By the names that parse_url has for them.
bool ReadUrl(std::string_view url, StringMap& parts) {
  constexpr std::string_view kReserved = ";/?:@&=+$,[]";
  const auto cut_off = [&](char mark, const char* name) {
    const size_t at = url.find(mark);
    if (at == std::string_view::npos) return true;
    parts[name] = url.substr(at + 1);
    url = url.substr(0, at);
    return IsUrlPart(parts[name], kReserved);
  };
  if (!cut_off('#', "REF")) return false;
  if (const size_t end = url.find_first_of(":/?"); end != url.npos && url[end] == ':') {
    if (!IsLetterOrDigit(url[0]) || IsAsciiDigit(url[0]) || !IsMadeOf(url.substr(0, end), "+-."))
      return false;
    parts["PROTOCOL"] = url.substr(0, end);
    url.remove_prefix(end + 1);
    if (!url.starts_with('/')) return !url.empty() && IsUrlPart(url, kReserved);
  }
  if (url == "//" && !parts.contains("REF")) return false;
  if (url.starts_with("//")) {
    const size_t end = std::min(url.find_first_of("/?", 2), url.size());
    if (end > 2 && !ReadAuthority(url.substr(2, end - 2), parts)) return false;
    url.remove_prefix(end);
  }
  parts["FILE"] = url;
  if (!cut_off('?', "QUERY")) return false;
  parts["PATH"] = url;
  return IsUrlPart(url, ":@&=+$,;/");
}

void ParseUrl(RowCall& call) {
  StringMap parts;
  if (!ReadUrl(call.Text(0), parts)) FailQuery("'{:.200}' is no valid URL", call.Text(0));
  const auto part = parts.find(call.Text(1));
  part == parts.end() ? call.GiveNull() : call.Give(part->second);
}

void EncodeUrl(RowCall& call) {
  std::string text;
  for (const char c : call.Text(0)) {
    if (IsMadeOf({&c, 1}, ".-*_ ")) {
      text += c == ' ' ? '+' : c;
    } else {
      text += fmt::format("%{:02X}", static_cast<uint8_t>(c));
    }
  }
  call.Give(text);
}

void DecodeUrl(RowCall& call) {
  const std::string_view text = call.Text(0);
  std::string bytes;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      bytes += text[at] == '+' ? ' ' : text[at];
      continue;
    }
    const auto code = CodeAt(text.substr(at + 1), 2);
    if (!code) FailQuery("in '{:.200}', a % must come before two hexadecimal digits", text);
    bytes += static_cast<char>(*code);
    at += 2;
  }
  std::u16string units;
  ToUtf16(bytes, units);
  call.Give(ToUtf8(units));
}

constexpr auto kUrlFunctions = std::to_array<ScalarFunction>({
    {"parse_url", "ss", 's', ParseUrl},
    {"url_encode", "s", 's', EncodeUrl},
    {"url_decode", "s", 's', DecodeUrl},
});

}  // namespace

std::span<const ScalarFunction> UrlFunctions() { return kUrlFunctions; }

}  // namespace parka::sql
