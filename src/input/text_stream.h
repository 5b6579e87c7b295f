// A sliding window over a text file, as UTF-8 without its byte-order mark.

#pragma once

#include <arrow/io/type_fwd.h>

#include <memory>
#include <string>
#include <string_view>

#include "base/error.h"

namespace parka {

class TextStream {
 public:
  /// This many bytes past the window may be read, as simdjson needs.
  static constexpr size_t kPadding = 64;

  /// An empty `encoding` is UTF-8. A byte-order mark outranks it. The first window is filled.
  static Result<std::unique_ptr<TextStream>> Open(std::shared_ptr<arrow::io::InputStream> bytes,
                                                  std::string name, std::string encoding);

  const std::string& name() const { return name_; }
  std::string_view window() const { return {text_.data() + begin_, end_ - begin_}; }
  /// Nothing follows the window.
  bool at_end() const { return at_end_; }
  /// The line on which the window starts.
  int64_t line() const { return line_; }
  /// As in "orders.csv, row 17", for the start of the window.
  std::string Where() const;

  void Consume(size_t bytes, int64_t line_ends) {
    begin_ += bytes;
    line_ += line_ends;
  }

  /// Lengthens the window, by `bytes` at least, or finds the end. Earlier views of it become
  /// invalid.
  Status Extend(size_t bytes = 0);

 private:
  char* Reserve(size_t bytes);
  Status Decode();

  std::shared_ptr<arrow::io::InputStream> bytes_;
  std::string name_;
  /// iconv's. Null for UTF-8.
  std::shared_ptr<void> decoder_;
  std::string encoding_;
  std::string undecoded_;
  std::string text_;
  size_t begin_ = 0;
  size_t end_ = 0;
  int64_t line_ = 1;
  bool at_end_ = false;
};

}  // namespace parka
