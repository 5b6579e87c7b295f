#include "input/json_rows.h"

#include "input/json_parser.h"

namespace parka {
namespace {

class JsonRowReader final : public TextRowReader {
 public:
  explicit JsonRowReader(std::unique_ptr<TextStream> stream) : stream_(std::move(stream)) {
    row_.file = stream_->name();
  }

  Result<const TextRow*> Next() override {
    PARKA_ASSIGN(const bool found, FindObject());
    if (!found) return nullptr;
    ++count_;
    row_.ordinal = count_ > 1 && stream_->line() == row_.line ? count_ : 0;
    row_.line = stream_->line();
    if (place_ != Place::kOutside) place_ = Place::kAfterItem;

    PARKA_ASSIGN(row_.text, ObjectText());
    auto object = parser_.Parse(row_.text, /*padded=*/true);
    if (!object.ok()) return Annotate(object.status(), row_.Where(parser_.error_offset()));
    row_.object = *object;
    stream_->Consume(row_.text.size(), CountLineEnds(row_.text));
    return &row_;
  }

 private:
  /// Relative to a top-level array.
  enum class Place { kOutside, kBeforeItem, kAfterItem };

  /// Moves the window to the next row's opening brace.
  Result<bool> FindObject() {
    while (true) {
      const std::string_view text = stream_->window();
      if (text.size() < 2 && !stream_->at_end()) {
        PARKA_TRY(stream_->Extend());
        continue;
      }
      if (text.empty()) {
        if (place_ == Place::kOutside) return false;
        return Invalid("{}: the JSON array is not closed; the file may be cut short",
                       stream_->Where());
      }
      const char c = text[0];
      if (c == '{' && place_ != Place::kAfterItem) return true;
      if (c == (place_ == Place::kOutside ? '[' : ',') && place_ != Place::kBeforeItem) {
        place_ = Place::kBeforeItem;
      } else if (c == ']' && place_ != Place::kOutside) {
        place_ = Place::kOutside;
      } else if (c != ' ' && c != '\t' && c != '\r' && c != '\n') {
        return Unexpected(text);
      }
      stream_->Consume(1, c == '\n' || (c == '\r' && !text.starts_with("\r\n")));
    }
  }

  Status Unexpected(std::string_view text) const {
    if (text.substr(0, 2).find('\0') != text.npos) return NotUtf8(stream_->Where());
    return Invalid("{}: found {} where {} should be; JSON input holds only objects, one per row",
                   stream_->Where(), Excerpt(text.substr(0, text.find_first_of("\r\n"))),
                   place_ == Place::kAfterItem ? "a comma or ]" : "an object");
  }

  /// The text up to the brace that closes the one at the start of the window.
  Result<std::string_view> ObjectText() {
    int depth = 0;
    bool in_string = false;
    for (size_t at = 0;;) {
      const std::string_view text = stream_->window();
      for (; at < text.size(); ++at) {
        const char c = text[at];
        if (in_string) {
          // The parser reports a string that runs past its line.
          if (c == '\n') return text.substr(0, at);
          in_string = c != '"';
          at += c == '\\';
        } else if (c == '"') {
          in_string = true;
        } else if (c == '{') {
          ++depth;
        } else if (c == '}' && --depth == 0) {
          return text.substr(0, at + 1);
        }
      }
      if (text.size() > kMaxRowBytes) {
        return Invalid("{}: the object is not closed within the limit of {} MiB a row",
                       row_.Where(), kMaxRowBytes >> 20);
      }
      if (stream_->at_end()) {
        return Invalid("{}: the object that starts here is not closed", row_.Where());
      }
      PARKA_TRY(stream_->Extend());
    }
  }

  std::unique_ptr<TextStream> stream_;
  JsonParser parser_;
  TextRow row_;
  Place place_ = Place::kOutside;
  int64_t count_ = 0;
};

}  // namespace

std::unique_ptr<TextRowReader> ReadJsonRows(std::unique_ptr<TextStream> stream) {
  return std::make_unique<JsonRowReader>(std::move(stream));
}

}  // namespace parka
