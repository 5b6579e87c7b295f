#include "storage/object_file.h"

#include <arrow/buffer.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <mutex>
#include <utility>

#include "storage/range_file.h"

namespace parka {
namespace {

using Range = arrow::io::ReadRange;

// A request's latency is worth about this many bytes of transfer.
constexpr int64_t kRequestWorthBytes = 1 << 20;
constexpr int64_t kCachedBytes = 8 << 20;
constexpr size_t kPartBytes = 8 << 20;

int64_t EndOf(const Range& range) { return range.offset + range.length; }

class ObjectInput final : public RangeFile {
 public:
  ObjectInput(std::shared_ptr<BucketClient> bucket, const std::string& key, int64_t size,
              std::string version)
      : RangeFile(bucket->UriOf(key), size),
        bucket_(std::move(bucket)),
        key_(key),
        version_(std::move(version)) {}

  Status WillNeed(const std::vector<Range>& ranges) override {
    std::vector<Range> sorted = ranges;
    std::erase_if(sorted, [this](const Range& range) {
      return range.offset < 0 || range.length <= 0 || range.length > size() - range.offset;
    });
    std::ranges::sort(sorted, {}, &Range::offset);
    std::vector<Range> merged;
    for (const Range& range : sorted) {
      if (!merged.empty() && range.offset - EndOf(merged.back()) <= kRequestWorthBytes &&
          EndOf(range) - merged.back().offset <= kCachedBytes) {
        merged.back().length = std::max(merged.back().length, EndOf(range) - merged.back().offset);
      } else {
        merged.push_back(range);
      }
    }
    const std::scoped_lock guard(mutex_);
    announced_ = std::move(merged);
    return Status::OK();
  }

 private:
  // Readers of one window wait for a single request.
  struct Window {
    explicit Window(Range range) : range(range) {}
    const Range range;
    std::mutex mutex;
    BufferPtr bytes;
  };

  Status ReadRange(int64_t offset, int64_t length, uint8_t* out) override {
    const auto window = WindowFor({offset, length});
    if (!window) return bucket_->GetRange(key_, version_, {offset, length, out});
    const std::scoped_lock guard(window->mutex);
    if (!window->bytes) {
      PARKA_ASSIGN(BufferPtr bytes, arrow::AllocateBuffer(window->range.length));
      PARKA_TRY(bucket_->GetRange(key_, version_,
                                  {window->range.offset, bytes->size(), bytes->mutable_data()}));
      window->bytes = std::move(bytes);
    }
    std::memcpy(out, window->bytes->data() + (offset - window->range.offset), length);
    return Status::OK();
  }

  // Null for a read that is best sent as it is.
  std::shared_ptr<Window> WindowFor(Range wanted) {
    const std::scoped_lock guard(mutex_);
    for (const auto& window : windows_) {
      if (window->range.Contains(wanted)) return window;
    }
    const Range range = Widen(wanted);
    if (range == wanted) return nullptr;
    cached_bytes_ += range.length;
    while (cached_bytes_ > kCachedBytes) {
      cached_bytes_ -= windows_.front()->range.length;
      windows_.pop_front();
    }
    return windows_.emplace_back(std::make_shared<Window>(range));
  }

  Range Widen(Range wanted) const {
    for (const Range& range : announced_) {
      if (range.Contains(wanted) && range.length <= kCachedBytes) return range;
    }
    if (wanted.length >= kRequestWorthBytes) return wanted;
    // Near the end it reaches back, which covers a footer, and all of a small file.
    const int64_t length = std::min(kRequestWorthBytes, size());
    return {std::min(wanted.offset, size() - length), length};
  }

  const std::shared_ptr<BucketClient> bucket_;
  const std::string key_;
  const std::string version_;
  std::mutex mutex_;
  std::vector<Range> announced_;
  std::deque<std::shared_ptr<Window>> windows_;
  int64_t cached_bytes_ = 0;
};

class ObjectOutput final : public arrow::io::OutputStream {
 public:
  ObjectOutput(std::shared_ptr<BucketClient> bucket, const std::string& key)
      : bucket_(std::move(bucket)),
        uri_(bucket_->UriOf(key)),
        write_{.key = key, .if_absent = true} {}
  ~ObjectOutput() override { std::ignore = Discard(); }

  bool closed() const override { return closed_; }
  Result<int64_t> Tell() const override { return position_; }

  Status Write(const void* data, int64_t length) override {
    if (closed_) return IoError("cannot write {}: it is closed", uri_);
    std::string_view bytes(static_cast<const char*>(data), length);
    position_ += length;
    while (status_.ok() && !bytes.empty()) {
      if (buffer_.size() == PartBytes()) {
        status_ = bucket_->UploadPart(write_, buffer_, /*is_last=*/false);
        buffer_.clear();
      } else {
        const std::string_view piece = bytes.substr(0, PartBytes() - buffer_.size());
        buffer_ += piece;
        bytes.remove_prefix(piece.size());
      }
    }
    return status_;
  }

  Status Close() override {
    if (closed_) return status_;
    if (status_.ok()) status_ = Publish();
    std::ignore = Discard();
    return status_;
  }

  Status Abort() override {
    if (!closed_) status_ &= IoError("the write of {} was aborted", uri_);
    return Discard();
  }

 private:
  // Parts grow, because an upload has at most 10,000.
  size_t PartBytes() const { return kPartBytes * (1 + write_.parts.size() / 1000); }

  Status Publish() {
    if (write_.parts.empty()) return bucket_->Put(write_, buffer_).status();
    PARKA_TRY(bucket_->UploadPart(write_, buffer_, /*is_last=*/true));
    write_ = {};
    return Status::OK();
  }

  Status Discard() {
    closed_ = true;
    std::string().swap(buffer_);
    const ObjectWrite write = std::exchange(write_, {});
    return write.upload_id.empty() ? Status::OK() : bucket_->AbortUpload(write);
  }

  const std::shared_ptr<BucketClient> bucket_;
  const std::string uri_;
  ObjectWrite write_;
  std::string buffer_;
  int64_t position_ = 0;
  bool closed_ = false;
  Status status_;
};

}  // namespace

std::shared_ptr<arrow::io::RandomAccessFile> OpenObject(std::shared_ptr<BucketClient> bucket,
                                                        const std::string& key, int64_t size,
                                                        std::string version) {
  return std::make_shared<ObjectInput>(std::move(bucket), key, size, std::move(version));
}

std::shared_ptr<arrow::io::OutputStream> CreateObject(std::shared_ptr<BucketClient> bucket,
                                                      const std::string& key) {
  return std::make_shared<ObjectOutput>(std::move(bucket), key);
}

}  // namespace parka
