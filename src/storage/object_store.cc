#include "storage/object_store.h"

namespace parka {
namespace {

struct SetbackDetail final : arrow::StatusDetail {
  explicit SetbackDetail(Setback setback) : setback(setback) {}
  const char* type_id() const override { return "parka::Setback"; }
  std::string ToString() const override { return ""; }

  const Setback setback;
};

Setback SetbackOfCode(int code) {
  if (code == 404) return Setback::kMissing;
  if (code == 412) return Setback::kCondition;
  if (code == 416) return Setback::kBadRange;
  if (code == 501) return Setback::kNotImplemented;
  return code == 408 || code == 429 || code >= 500 ? Setback::kPassing : Setback::kFinal;
}

}  // namespace

Status StoreError(Setback setback, std::string message) {
  return {arrow::StatusCode::IOError, std::move(message), std::make_shared<SetbackDetail>(setback)};
}

Status HttpError(int code, std::string_view name, std::string_view message,
                 std::optional<Setback> setback) {
  const bool is_denied = code == 401 || code == 403;
  return StoreError(setback.value_or(SetbackOfCode(code)),
                    fmt::format("HTTP {}{}{}: {}{}", code, name.empty() ? "" : " ", name, message,
                                is_denied ? " (check the credentials and permissions)" : ""));
}

Status NoAnswer(std::string_view server, std::string_view reason) {
  return StoreError(Setback::kPassing, fmt::format("no answer from {}: {}", server, reason));
}

Setback SetbackOf(const Status& status) {
  const auto* detail = dynamic_cast<const SetbackDetail*>(status.detail().get());
  return detail != nullptr ? detail->setback : Setback::kFinal;
}

}  // namespace parka
