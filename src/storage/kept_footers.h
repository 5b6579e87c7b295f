// The ends of Parquet files in an object store, kept from one stage of a write to the next.

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "base/arrow_types.h"
#include "storage/storage.h"

namespace parka {

/// While it lives, a footer that this process has read or written is not fetched again, by any
/// thread. It does nothing on disk.
class KeptFooters {
 public:
  /// `is_lasting` must accept only names that can never get other content. Footers that come after
  /// `most_bytes` are held are not kept.
  KeptFooters(const Storage& storage, int64_t most_bytes, NameFilter is_lasting);
  KeptFooters(const KeptFooters&) = delete;
  KeptFooters& operator=(const KeptFooters&) = delete;
  ~KeptFooters();

  // For the files of an object store. They take full paths.

  /// The last bytes of the file, or null.
  static BufferPtr Find(const std::string& uri, int64_t file_size);
  static void Offer(const std::string& uri, int64_t file_size, const BufferPtr& tail);

 private:
  struct Kept {
    int64_t file_size = 0;
    BufferPtr tail;
  };

  const std::string folder_;
  const NameFilter is_lasting_;
  int64_t room_;
  std::map<std::string, Kept> kept_;
};

}  // namespace parka
