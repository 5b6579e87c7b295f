#include "storage/kept_footers.h"

#include <arrow/buffer.h>

#include <mutex>
#include <utility>
#include <vector>

#include "base/text.h"

namespace parka {
namespace {

struct FooterKeepers {
  static FooterKeepers& Get() {
    static auto* const keepers = new FooterKeepers;  // Outlives writes that end during exit.
    return *keepers;
  }

  /// It guards what they hold too.
  std::mutex mutex;
  std::vector<KeptFooters*> all;
};

}  // namespace

KeptFooters::KeptFooters(const Storage& storage, int64_t most_bytes, NameFilter is_lasting)
    : folder_(storage.traits().has_slow_requests ? storage.root() + "/" : ""),
      is_lasting_(std::move(is_lasting)),
      room_(most_bytes) {
  if (folder_.empty()) return;
  FooterKeepers& keepers = FooterKeepers::Get();
  const std::scoped_lock guard(keepers.mutex);
  keepers.all.push_back(this);
}

KeptFooters::~KeptFooters() {
  if (folder_.empty()) return;
  FooterKeepers& keepers = FooterKeepers::Get();
  const std::scoped_lock guard(keepers.mutex);
  std::erase(keepers.all, this);
}

BufferPtr KeptFooters::Find(const std::string& uri, int64_t file_size) {
  FooterKeepers& keepers = FooterKeepers::Get();
  const std::scoped_lock guard(keepers.mutex);
  for (const KeptFooters* keeper : keepers.all) {
    const auto found = keeper->kept_.find(uri);
    if (found != keeper->kept_.end() && found->second.file_size == file_size) {
      return found->second.tail;
    }
  }
  return nullptr;
}

void KeptFooters::Offer(const std::string& uri, int64_t file_size, const BufferPtr& tail) {
  FooterKeepers& keepers = FooterKeepers::Get();
  const std::scoped_lock guard(keepers.mutex);
  for (KeptFooters* keeper : keepers.all) {
    if (!uri.starts_with(keeper->folder_) || !keeper->is_lasting_(BaseName(uri))) continue;
    const auto old = keeper->kept_.find(uri);
    const int64_t more = tail->size() - (old == keeper->kept_.end() ? 0 : old->second.tail->size());
    if (more <= 0 || more > keeper->room_) continue;
    keeper->room_ -= more;
    keeper->kept_[uri] = {file_size, tail};
  }
}

}  // namespace parka
