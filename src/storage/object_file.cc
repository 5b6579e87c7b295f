#include "storage/object_file.h"

#include <arrow/buffer.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <future>
#include <map>
#include <mutex>
#include <utility>

#include "storage/background.h"
#include "storage/range_file.h"
#include "storage/read_ahead.h"

namespace parka {
namespace {

using Range = arrow::io::ReadRange;

// A request's latency is worth about this many bytes of transfer.
constexpr int64_t kRequestWorthBytes = 1 << 20;
constexpr int64_t kCachedBytes = 8 << 20;
constexpr size_t kPartBytes = 8 << 20;
constexpr size_t kPartsAtOnce = 4;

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
    const std::scoped_lock guard(mutex_);
    announced_.clear();
    for (const auto& [range, wanted_bytes] : RequestsFor(sorted)) {
      if (!FetchAhead(range, wanted_bytes)) announced_.push_back(range);
    }
    return Status::OK();
  }

 private:
  struct Fetch {
    Range range;
    /// It is let go once as many bytes have been read as were announced.
    int64_t unread = 0;
    std::shared_ptr<void> share;
    std::shared_future<Result<BufferPtr>> bytes;
  };

  // Joins neighbours and cuts what is long. Each comes with the number of its bytes that are
  // wanted.
  static std::vector<std::pair<Range, int64_t>> RequestsFor(const std::vector<Range>& sorted) {
    std::vector<std::pair<Range, int64_t>> requests;
    int64_t covered = 0;
    for (const Range& whole : sorted) {
      for (int64_t at = std::max(covered, whole.offset); at < EndOf(whole); at = covered) {
        const int64_t length = std::min(kCachedBytes, EndOf(whole) - at);
        if (requests.empty() || at - covered > kRequestWorthBytes ||
            at + length - requests.back().first.offset > kCachedBytes) {
          requests.push_back({{at, 0}, 0});
        }
        covered = at + length;
        requests.back().first.length = covered - requests.back().first.offset;
        requests.back().second += length;
      }
    }
    return requests;
  }

  // False if the range is left to its first reader.
  bool FetchAhead(Range range, int64_t wanted_bytes) {
    if (const auto fetch = FetchFrom(range.offset); fetch && fetch->range.offset < EndOf(range)) {
      if (!fetch->range.Contains(range)) return false;
      // A range may be announced by one who plans the read, and again by its reader.
      fetch->unread = std::max(fetch->unread, wanted_bytes);
      return true;
    }
    const auto holds = [&](const auto& window) { return window->range.Contains(range); };
    if (std::ranges::any_of(windows_, holds)) return true;
    auto share = TryReserveTransfer(range.length);
    if (!share) return false;
    fetches_[EndOf(range)] = std::make_shared<Fetch>(
        range, wanted_bytes, std::move(share),
        InBackground([bucket = bucket_, key = key_, version = version_, range] {
          return Get(*bucket, key, version, range);
        }));
    return true;
  }

  // The first that ends after `offset`, or null.
  std::shared_ptr<Fetch> FetchFrom(int64_t offset) const {
    const auto found = fetches_.upper_bound(offset);
    return found == fetches_.end() ? nullptr : found->second;
  }

  static Result<BufferPtr> Get(BucketClient& bucket, const std::string& key,
                               const std::string& version, Range range) {
    PARKA_ASSIGN(BufferPtr bytes, arrow::AllocateBuffer(range.length));
    PARKA_TRY(bucket.GetRange(key, version, {range.offset, range.length, bytes->mutable_data()}));
    return bytes;
  }

  Status ReadRange(int64_t offset, int64_t length, uint8_t* out) override {
    for (int64_t done = 0, count = 0; done < length; done += count) {
      const int64_t at = offset + done;
      std::unique_lock guard(mutex_);
      const auto fetch = FetchFrom(at);
      guard.unlock();
      if (!fetch || fetch->range.offset > at) {
        count = fetch ? std::min(length - done, fetch->range.offset - at) : length - done;
        PARKA_TRY(ReadNow(at, count, out + done));
        continue;
      }
      count = std::min(length - done, EndOf(fetch->range) - at);
      const Result<BufferPtr>& bytes = fetch->bytes.get();
      guard.lock();
      fetch->unread -= count;
      if ((fetch->unread <= 0 || !bytes.ok()) && FetchFrom(at) == fetch) {
        fetches_.erase(EndOf(fetch->range));
      }
      guard.unlock();
      PARKA_TRY(bytes.status());
      std::memcpy(out + done, (*bytes)->data() + (at - fetch->range.offset), count);
    }
    return Status::OK();
  }

  // Readers of one window wait for a single request.
  struct Window {
    explicit Window(Range range) : range(range) {}
    const Range range;
    std::mutex mutex;
    BufferPtr bytes;
  };

  Status ReadNow(int64_t offset, int64_t length, uint8_t* out) {
    const auto window = WindowFor({offset, length});
    if (!window) return bucket_->GetRange(key_, version_, {offset, length, out});
    const std::scoped_lock guard(window->mutex);
    if (!window->bytes) {
      PARKA_ASSIGN(window->bytes, Get(*bucket_, key_, version_, window->range));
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
      if (range.Contains(wanted)) return range;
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
  /// By their ends. They do not overlap.
  std::map<int64_t, std::shared_ptr<Fetch>> fetches_;
  /// Those that there was no room to fetch ahead.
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
        status_ = SendPart();
      } else {
        const std::string_view piece = bytes.substr(0, PartBytes() - buffer_.size());
        buffer_ += piece;
        bytes.remove_prefix(piece.size());
      }
    }
    return status_;
  }

  Status Flush() override { return status_ &= AwaitParts(0); }

  Status Close() override {
    if (closed_) return status_;
    if (Flush().ok()) status_ = Publish();
    ReadAhead::NoteChange(uri_);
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

  Status SendPart() {
    if (write_.parts.empty()) PARKA_TRY(bucket_->StartUpload(write_));
    PARKA_TRY(AwaitParts(bucket_->takes_parts_at_once() ? kPartsAtOnce - 1 : 0));
    auto share = TryReserveTransfer(std::ssize(buffer_));
    if (!share) {
      PARKA_TRY(bucket_->UploadPart(write_, buffer_, /*is_last=*/false));
      buffer_.clear();
      return Status::OK();
    }
    const auto part = std::make_shared<std::string>(std::exchange(buffer_, {}));
    auto send = [bucket = bucket_, write = write_, part,
                 share = std::move(share)]() mutable -> Result<std::string> {
      const Status status = bucket->UploadPart(write, *part, /*is_last=*/false);
      std::string().swap(*part);
      share.reset();
      PARKA_TRY(status);
      return write.parts.back();
    };
    write_.uploaded_bytes += std::ssize(*part);
    sending_.emplace_back(write_.parts.size(), InBackground(std::move(send)));
    write_.parts.emplace_back();
    buffer_.reserve(PartBytes());
    return Status::OK();
  }

  Status AwaitParts(size_t left) {
    Status status;
    for (; sending_.size() > left; sending_.pop_front()) {
      auto& [number, entry] = sending_.front();
      status &= entry.get().Value(&write_.parts[number]);
    }
    return status;
  }

  Status Publish() {
    if (write_.parts.empty()) return bucket_->Put(write_, buffer_).status();
    PARKA_TRY(bucket_->UploadPart(write_, buffer_, /*is_last=*/true));
    write_ = {};
    return Status::OK();
  }

  Status Discard() {
    closed_ = true;
    // A part that arrived after the abort would be kept.
    std::ignore = AwaitParts(0);
    std::string().swap(buffer_);
    const ObjectWrite write = std::exchange(write_, {});
    return write.upload_id.empty() ? Status::OK() : bucket_->AbortUpload(write);
  }

  const std::shared_ptr<BucketClient> bucket_;
  const std::string uri_;
  ObjectWrite write_;
  std::string buffer_;
  /// The parts that are on their way, by their place in `write_`.
  std::deque<std::pair<size_t, std::future<Result<std::string>>>> sending_;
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
