#include "ingest/embedding/vector_store.h"

namespace parka {
namespace {

constexpr int64_t kUnclaimed = -1;
constexpr int64_t kClaimed = -2;
constexpr int64_t kKeptReplyMs = 30LL * 24 * 3600'000;

// A journal's file is this header, and then a digest and a vector for each text.
struct ReplyHeader {
  uint32_t version = 1;
  uint32_t dimension = 0;
  /// Of the rest, since the file is not synced.
  Digest checksum;
};

template <typename T>
std::string_view BytesOf(const T* values, size_t count = 1) {
  return {reinterpret_cast<const char*>(values), count * sizeof(T)};
}

}  // namespace

VectorStore::VectorStore(std::vector<Digest> texts, int dimension, std::unique_ptr<SpillFile> file)
    : texts_(std::move(texts)), file_(std::move(file)), dimension_(dimension) {
  std::ranges::sort(texts_);
  texts_.erase(std::ranges::unique(texts_).begin(), texts_.end());
  offsets_.assign(texts_.size(), kUnclaimed);
  missing_ = std::ssize(texts_);
}

int64_t VectorStore::SlotOf(const Digest& text) const {
  const auto found = std::ranges::lower_bound(texts_, text);
  return found != texts_.end() && *found == text ? found - texts_.begin() : -1;
}

bool VectorStore::Lacks(const Digest& text) const {
  const int64_t slot = SlotOf(text);
  const std::lock_guard lock(mutex_);
  return slot >= 0 && offsets_[slot] < 0;
}

bool VectorStore::Claim(const Digest& text) {
  const std::lock_guard lock(mutex_);
  int64_t& offset = offsets_.at(SlotOf(text));
  return offset == kUnclaimed && std::exchange(offset, kClaimed) == kUnclaimed;
}

Status VectorStore::Put(const Digest& text, std::span<const float> vector) {
  const int64_t slot = SlotOf(text);
  const std::lock_guard lock(mutex_);
  if (slot < 0 || offsets_[slot] >= 0) return Status::OK();
  if (dimension_ == 0) dimension_ = static_cast<int>(vector.size());
  if (std::ssize(vector) != dimension_) {
    return Invalid("embedding: the model gave a vector of {} numbers, but the dimension is {}",
                   vector.size(), dimension());
  }
  PARKA_ASSIGN(const SpillFile::Extent extent,
               file_->WriteBytes(BytesOf(vector.data(), vector.size())));
  offsets_[slot] = extent.offset;
  --missing_;
  return Status::OK();
}

Status VectorStore::Get(const Digest& text, float* vector) const {
  return file_->ReadBytes({offsets_.at(SlotOf(text)), dimension() * int64_t{sizeof(float)}},
                          reinterpret_cast<uint8_t*>(vector));
}

ReplyJournal::ReplyJournal(const Round& round, const std::string& model)
    : storage_(round.storage),
      runtime_(round.runtime),
      folder_(".hoodie/parka/embeddings/" + Digest::Of(model).Hex()) {}

Status ReplyJournal::Replay(VectorStore& store) {
  PARKA_ASSIGN(const std::vector<FileInfo> files, storage_->List(folder_));
  for (const FileInfo& info : files) {
    PARKA_TRY(runtime_->CheckStop());
    const std::string path = JoinPath(folder_, info.name);
    const Result<VersionedFile> file = storage_->Read(path);
    if (Is(file.status(), ErrorKind::kNotFound)) continue;
    PARKA_TRY(file.status());
    ReplyHeader header{.version = 0};
    std::string_view rest;
    if (file->content.size() > sizeof(header)) {
      std::memcpy(&header, file->content.data(), sizeof(header));
      rest = std::string_view(file->content).substr(sizeof(header));
    }
    const bool is_usable =
        header.version == 1 && header.checksum == Digest::Of(rest) &&
        (store.dimension() == 0 || std::cmp_equal(header.dimension, store.dimension()));
    bool is_spent = true;
    const size_t entry = sizeof(Digest) + header.dimension * sizeof(float);
    for (; is_usable && rest.size() >= entry; rest.remove_prefix(entry)) {
      Digest text;
      std::vector<float> vector(header.dimension);
      std::memcpy(&text, rest.data(), sizeof(text));
      std::memcpy(vector.data(), rest.data() + sizeof(text), entry - sizeof(text));
      PARKA_TRY(store.Put(text, vector));
      is_spent &= store.Holds(text);
    }
    if (is_spent || runtime_->host->NowMs() - info.modified_ms > kKeptReplyMs)
      spent_.push_back(path);
  }
  return Status::OK();
}

Status ReplyJournal::Append(const std::vector<Digest>& texts,
                            const std::vector<std::vector<float>>& vectors) {
  std::string entries;
  for (size_t i = 0; i < texts.size(); ++i) {
    entries.append(BytesOf(&texts[i])).append(BytesOf(vectors[i].data(), vectors[i].size()));
  }
  const ReplyHeader header{.dimension = static_cast<uint32_t>(vectors[0].size()),
                           .checksum = Digest::Of(entries)};
  const std::string path = JoinPath(folder_, runtime_->host->NewUuid());
  PARKA_TRY(storage_->Put(path, entries.insert(0, BytesOf(&header)), Durability::kUnsynced));
  const std::lock_guard lock(mutex_);
  spent_.push_back(path);
  return Status::OK();
}

Status ReplyJournal::Clear() const {
  return runtime_->executor->Run(
      spent_.size(), [&](size_t i) { return storage_->Delete(spent_[i], Durability::kUnsynced); });
}

}  // namespace parka
