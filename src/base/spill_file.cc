#include "base/spill_file.h"

#include <arrow/api.h>
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/packed_rows.h"

namespace parka {
namespace {

Status SpillError(const std::string& folder) {
  const int error = errno;
  return IoError("cannot spill rows to {}: {}; choose another folder with --spill-dir", folder,
                 error == ENOSPC ? "the disk is full" : std::generic_category().message(error));
}

}  // namespace

Result<std::unique_ptr<SpillFile>> SpillFile::Create(const std::string& folder) {
  int descriptor = open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
  if (descriptor < 0 && errno == EOPNOTSUPP) {
    std::string path = folder + "/parka-spill-XXXXXX";
    descriptor = mkostemp(path.data(), O_CLOEXEC);
    if (descriptor >= 0) unlink(path.c_str());
  }
  if (descriptor < 0) return SpillError(folder);
  return std::make_unique<SpillFile>(descriptor, folder);
}

SpillFile::~SpillFile() { close(descriptor_); }

Result<SpillFile::Extent> SpillFile::Write(const arrow::RecordBatch& batch) {
  PARKA_ASSIGN(const BufferPtr bytes, PackRows(batch, Packing::kTight));
  return WriteBytes(std::string_view(*bytes));
}

Result<SpillFile::Extent> SpillFile::WriteBytes(std::string_view bytes) {
  const Extent extent{end_.fetch_add(std::ssize(bytes)), std::ssize(bytes)};
  for (int64_t done = 0; done < extent.size;) {
    const ssize_t count =
        pwrite(descriptor_, bytes.data() + done, extent.size - done, extent.offset + done);
    if (count < 0 && errno != EINTR) return SpillError(folder_);
    done += std::max<ssize_t>(count, 0);
  }
  return extent;
}

Status SpillFile::ReadBytes(Extent extent, uint8_t* out) const {
  for (int64_t done = 0; done < extent.size;) {
    const ssize_t count = pread(descriptor_, out + done, extent.size - done, extent.offset + done);
    if (count == 0 || (count < 0 && errno != EINTR)) return SpillError(folder_);
    done += std::max<ssize_t>(count, 0);
  }
  return Status::OK();
}

Result<BatchPtr> SpillFile::Read(Extent extent, const SchemaPtr& schema) const {
  PARKA_ASSIGN(const BufferPtr bytes, arrow::AllocateBuffer(extent.size));
  PARKA_TRY(ReadBytes(extent, bytes->mutable_data()));
  return UnpackRows(std::string_view(*bytes), schema);
}

}  // namespace parka
