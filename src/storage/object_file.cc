#include "storage/object_file.h"

#include <arrow/buffer.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <deque>
#include <future>
#include <map>
#include <mutex>
#include <utility>

#include "base/process_limits.h"
#include "storage/background.h"
#include "storage/kept_footers.h"
#include "storage/range_file.h"
#include "storage/read_ahead.h"
#include "storage/store_waits.h"

namespace parka {
namespace {

using Range = arrow::io::ReadRange;

// A request's latency is worth about this many bytes of transfer.
constexpr int64_t kRequestWorthBytes = 1 << 20;
constexpr int64_t kCachedBytes = 8 << 20;
constexpr int64_t kPartBytes = 8 << 20;
// A reader of Parquet starts with this much of the end. Unless that holds the footer, it then reads
// up to the footer's length and the magic number.
constexpr int64_t kFirstTailBytes = 64 << 10;
constexpr int64_t kAfterFooterBytes = 8;
// The page index lies just before the footer.
constexpr int64_t kPageIndexBytes = 256 << 10;

bool NamesParquet(std::string_view key) { return key.ends_with(".parquet"); }

int64_t EndOf(const Range& range) { return range.offset + range.length; }

class ObjectInput final : public RangeFile {
 public:
  ObjectInput(std::shared_ptr<BucketClient> bucket, const std::string& key, int64_t size,
              std::string version)
      : RangeFile(bucket->UriOf(key), size),
        bucket_(std::move(bucket)),
        key_(key),
        version_(std::move(version)),
        tail_(version_.empty() && NamesParquet(key) ? KeptFooters::Find(path(), size) : nullptr) {}

  using RangeFile::ReadAt;
  Result<BufferPtr> ReadAt(int64_t offset, int64_t length, bool allow_short) override {
    if (!closed() && offset >= 0 && length > 0 && length <= size() - offset) {
      PARKA_ASSIGN(BufferPtr held, FromTail({offset, length}));
      if (held) return held;
      // A small slice would keep much more than itself in memory.
      const auto fetch = FetchAround({offset, length});
      if (fetch && 2 * length > fetch->range.length) return Take(fetch, {offset, length});
    }
    return RangeFile::ReadAt(offset, length, allow_short);
  }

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
    if (TailHolds(range) || std::ranges::any_of(windows_, holds)) return true;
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

  std::shared_ptr<Fetch> FetchAround(Range wanted) {
    const std::scoped_lock guard(mutex_);
    auto fetch = FetchFrom(wanted.offset);
    return fetch && fetch->range.Contains(wanted) ? fetch : nullptr;
  }

  Result<BufferPtr> Take(const std::shared_ptr<Fetch>& fetch, Range wanted) {
    if (fetch->bytes.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
      const StoreWait wait;
      fetch->bytes.wait();
    }
    const Result<BufferPtr>& bytes = fetch->bytes.get();
    const std::scoped_lock guard(mutex_);
    fetch->unread -= wanted.length;
    if ((fetch->unread <= 0 || !bytes.ok()) && FetchFrom(wanted.offset) == fetch) {
      fetches_.erase(EndOf(fetch->range));
    }
    PARKA_TRY(bytes.status());
    return arrow::SliceBuffer(*bytes, wanted.offset - fetch->range.offset, wanted.length);
  }

  bool TailHolds(Range wanted) const { return tail_ && wanted.offset >= size() - tail_->size(); }

  // Null for a range that is neither in the tail nor a read of the footer.
  Result<BufferPtr> FromTail(Range wanted) {
    std::unique_lock guard(mutex_);
    if (!TailHolds(wanted)) {
      const bool is_footer = EndOf(wanted) == size()
                                 ? wanted.length <= kFirstTailBytes
                                 : tail_ && EndOf(wanted) == size() - kAfterFooterBytes;
      if (!is_footer || !NamesParquet(key_) || FetchFrom(wanted.offset)) return nullptr;
      const BufferPtr known = tail_;
      guard.unlock();
      PARKA_ASSIGN(const BufferPtr longer, TailFrom(wanted.offset, known));
      if (version_.empty()) KeptFooters::Offer(path(), size(), longer);
      guard.lock();
      if (!TailHolds(wanted)) tail_ = longer;
    }
    return arrow::SliceBuffer(tail_, wanted.offset - (size() - tail_->size()), wanted.length);
  }

  // Fetches only what lies before `known`.
  Result<BufferPtr> TailFrom(int64_t offset, const BufferPtr& known) const {
    const int64_t length =
        std::min(size(), std::max(kRequestWorthBytes, size() - offset + kPageIndexBytes));
    const int64_t missing = length - (known ? known->size() : 0);
    PARKA_ASSIGN(BufferPtr tail, arrow::AllocateBuffer(length));
    PARKA_TRY(bucket_->GetRange(key_, version_, {size() - length, missing, tail->mutable_data()}));
    if (known) std::memcpy(tail->mutable_data() + missing, known->data(), known->size());
    return tail;
  }

  static Result<BufferPtr> Get(BucketClient& bucket, const std::string& key,
                               const std::string& version, Range range) {
    PARKA_ASSIGN(BufferPtr bytes, arrow::AllocateBuffer(range.length));
    PARKA_TRY(bucket.GetRange(key, version, {range.offset, range.length, bytes->mutable_data()}));
    return bytes;
  }

  Status ReadRange(int64_t offset, int64_t length, uint8_t* out) override {
    PARKA_ASSIGN(const BufferPtr held, FromTail({offset, length}));
    if (held) {
      std::memcpy(out, held->data(), length);
      return Status::OK();
    }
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
      PARKA_ASSIGN(const BufferPtr bytes, Take(fetch, {at, count}));
      std::memcpy(out + done, bytes->data(), count);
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
  /// The end of a Parquet file, from a little before its footer.
  BufferPtr tail_;
  /// By their ends. They do not overlap.
  std::map<int64_t, std::shared_ptr<Fetch>> fetches_;
  /// Those that there was no room to fetch ahead.
  std::vector<Range> announced_;
  std::deque<std::shared_ptr<Window>> windows_;
  int64_t cached_bytes_ = 0;
};

std::atomic<int> uploads_in_parts = 0;

std::shared_ptr<void> CountUpload() {
  ++uploads_in_parts;
  return {&uploads_in_parts, [](void*) { --uploads_in_parts; }};
}

// For each upload. Four connections carry more than a core encodes, so further parts would only
// wait in memory.
size_t PartsAtOnce() {
  static const int in_process = std::max(16, 4 * AvailableResources().cores);
  return std::clamp(in_process / std::max(1, uploads_in_parts.load()), 1, 4);
}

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
    // A long footer comes in one write, and its start may leave with a full part.
    const bool may_end = length > kFirstTailBytes && bytes.ends_with("PAR1") && NamesParquet(uri_);
    if (length > 0) last_write_ = may_end ? arrow::Buffer::FromString(std::string(bytes)) : nullptr;
    while (status_.ok() && !bytes.empty()) {
      if (std::ssize(Unsent()) == PartBytes()) {
        status_ = SendPart();
      } else {
        const std::string_view piece = bytes.substr(0, PartBytes() - Unsent().size());
        status_ = Hold(piece);
        bytes.remove_prefix(piece.size());
      }
    }
    return status_;
  }

  Status Flush() override { return status_ &= AwaitParts(0); }

  Status Close() override {
    if (closed_) return status_;
    if (status_.ok()) status_ = Publish();
    if (status_.ok() && NamesParquet(uri_)) KeptFooters::Offer(uri_, position_, Tail());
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
  int64_t PartBytes() const { return kPartBytes * (1 + (std::ssize(write_.parts) / 1000)); }

  std::string_view Unsent() const { return buffer_ ? std::string_view(*buffer_) : ""; }

  BufferPtr Tail() const {
    if (last_write_) return last_write_;
    const std::string_view bytes = Unsent();
    const int64_t begin = std::max<int64_t>(0, std::ssize(bytes) - kFirstTailBytes);
    return arrow::Buffer::FromString(std::string(bytes.substr(begin)));
  }

  // Arrow's pool uses the memory of sent parts again, where malloc would ask the kernel for more.
  Status Hold(std::string_view bytes) {
    constexpr int64_t kSmallFileBytes = 1 << 20;
    if (!buffer_) {
      PARKA_ASSIGN(buffer_, arrow::AllocateResizableBuffer(0));
    }
    const int64_t held = buffer_->size();
    const int64_t size = held + std::ssize(bytes);
    if (size > buffer_->capacity()) {
      PARKA_TRY(buffer_->Reserve(position_ <= kSmallFileBytes ? 2 * size : PartBytes()));
    }
    PARKA_TRY(buffer_->Resize(size, /*shrink_to_fit=*/false));
    std::memcpy(buffer_->mutable_data() + held, bytes.data(), bytes.size());
    return Status::OK();
  }

  Status SendPart() {
    if (write_.parts.empty()) {
      PARKA_TRY(bucket_->StartUpload(write_));
      counted_ = CountUpload();
    }
    PARKA_TRY(AwaitParts(bucket_->takes_parts_at_once() ? PartsAtOnce() - 1 : 0));
    auto share = TryReserveTransfer(buffer_->size());
    if (!share) {
      PARKA_TRY(bucket_->UploadPart(write_, Unsent(), /*is_last=*/false));
      return buffer_->Resize(0, /*shrink_to_fit=*/false);
    }
    const int64_t size = buffer_->size();
    auto send = [bucket = bucket_, write = write_, part = std::exchange(buffer_, nullptr),
                 share = std::move(share)]() mutable -> Result<std::string> {
      const Status status = bucket->UploadPart(write, std::string_view(*part), /*is_last=*/false);
      part.reset();
      share.reset();
      PARKA_TRY(status);
      return write.parts.back();
    };
    write_.uploaded_bytes += size;
    sending_.emplace_back(write_.parts.size(), InBackground(std::move(send)));
    write_.parts.emplace_back();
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
    if (write_.parts.empty()) return bucket_->Put(write_, Unsent()).status();
    if (!bucket_->takes_parts_at_once()) PARKA_TRY(AwaitParts(0));
    PARKA_TRY(bucket_->UploadPart(write_, Unsent(), /*is_last=*/true));
    PARKA_TRY(AwaitParts(0));
    PARKA_TRY(bucket_->CompleteUpload(write_));
    write_ = {};
    return Status::OK();
  }

  Status Discard() {
    closed_ = true;
    // A part that arrived after the abort would be kept.
    std::ignore = AwaitParts(0);
    buffer_ = nullptr;
    last_write_ = nullptr;
    counted_ = nullptr;
    const ObjectWrite write = std::exchange(write_, {});
    return write.upload_id.empty() ? Status::OK() : bucket_->AbortUpload(write);
  }

  const std::shared_ptr<BucketClient> bucket_;
  const std::string uri_;
  ObjectWrite write_;
  std::shared_ptr<arrow::ResizableBuffer> buffer_;
  BufferPtr last_write_;
  std::shared_ptr<void> counted_;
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
