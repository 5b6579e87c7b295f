#include "input/text_stream.h"

#include <arrow/io/interfaces.h>
#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "input/text_row.h"

namespace parka {
namespace {

using namespace std::string_view_literals;

constexpr size_t kTextReadBytes = 256 << 10;

// UTF-32's marks come first, because one of them starts with UTF-16's.
constexpr std::pair<std::string_view, std::string_view> kByteOrderMarks[] = {
    {"\xFF\xFE\0\0"sv, "UTF-32LE"}, {"\0\0\xFE\xFF"sv, "UTF-32BE"}, {"\xFF\xFE", "UTF-16LE"},
    {"\xFE\xFF", "UTF-16BE"},       {"\xEF\xBB\xBF", ""},
};

}  // namespace

Result<std::unique_ptr<TextStream>> TextStream::Open(std::shared_ptr<arrow::io::InputStream> bytes,
                                                     std::string name, std::string encoding) {
  auto stream = std::make_unique<TextStream>();
  stream->bytes_ = std::move(bytes);
  stream->name_ = std::move(name);
  PARKA_TRY(stream->Extend());
  for (const auto& [mark, marked_encoding] : kByteOrderMarks) {
    if (!stream->window().starts_with(mark)) continue;
    stream->Consume(mark.size(), 0);
    encoding = marked_encoding;
    break;
  }
  if (!encoding.empty()) {
    iconv_t handle = iconv_open("UTF-8", encoding.c_str());
    if (reinterpret_cast<intptr_t>(handle) == -1) {
      return Usage("--encoding {} is unknown; `iconv -l` lists the names", Excerpt(encoding));
    }
    stream->decoder_.reset(handle, iconv_close);
    stream->encoding_ = encoding;
    stream->undecoded_ = stream->window();
    stream->begin_ = stream->end_ = 0;
    PARKA_TRY(stream->Decode());
  }
  return stream;
}

std::string TextStream::Where() const { return fmt::format("{}, row {}", name_, line_); }

char* TextStream::Reserve(size_t bytes) {
  if (text_.size() < end_ + bytes + kPadding) text_.resize(end_ + bytes + kPadding);
  return text_.data() + end_;
}

Status TextStream::Extend(size_t bytes) {
  std::memmove(text_.data(), text_.data() + begin_, end_ - begin_);
  end_ -= std::exchange(begin_, 0);
  // Doubling keeps the rescans of a long row linear.
  const size_t wanted = std::max({kTextReadBytes, end_, bytes});
  char* target = Reserve(wanted);
  PARKA_ASSIGN(const int64_t count, InFile(bytes_->Read(wanted, target), name_));
  at_end_ = std::cmp_less(count, wanted);
  if (decoder_ == nullptr) {
    end_ += count;
    return Status::OK();
  }
  undecoded_.append(target, count);
  return Decode();
}

Status TextStream::Decode() {
  char* in = undecoded_.data();
  size_t in_left = undecoded_.size();
  size_t out_left = 4 * in_left + 16;
  char* out = Reserve(out_left);
  const bool stopped = iconv(decoder_.get(), &in, &in_left, &out, &out_left) == SIZE_MAX;
  const bool invalid = stopped && (errno == EILSEQ || at_end_);
  // Some encodings hold a letter back in case an accent follows.
  if (at_end_) iconv(decoder_.get(), nullptr, nullptr, &out, &out_left);
  end_ = out - text_.data();
  undecoded_.erase(0, undecoded_.size() - in_left);
  if (!invalid) return Status::OK();
  return Invalid("{}, row {}: the text is not {}; name its encoding with --encoding", name_,
                 line_ + CountLineEnds(window()), encoding_);
}

}  // namespace parka
