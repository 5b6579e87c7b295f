// PDFium can be neither stopped nor bounded, so it runs in a process of its own. The usual way to
// make it work for ever, a stream that inflates, is caught sooner.

#include <arrow/util/compression.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "base/encodings.h"
#include "ingest/round.h"
#include "ingest/shared_library.h"
#include "ingest/sources/document_text.h"

namespace parka {
namespace {

// Each limit grows with the file's size.
constexpr int64_t kPdfInflatedBytes = 64 << 20;
constexpr int64_t kPdfInflatedPerByte = 20;
constexpr int64_t kPdfSeconds = 10;
constexpr int64_t kPdfBytesPerSecond = 1 << 20;
constexpr int64_t kPdfMemoryBytes = 512 << 20;

// PDFium's C interface, which keeps its ABI.
struct PdfiumApi {
  static constexpr uint64_t kNeedsPassword = 4;
  SharedLibrary library{"libpdfium.so", "reading PDF"};

#define PARKA_PDFIUM(name, ...) \
  std::add_pointer_t<__VA_ARGS__> name = library.Find<__VA_ARGS__>(#name)
  PARKA_PDFIUM(FPDF_InitLibrary, void());
  PARKA_PDFIUM(FPDF_LoadMemDocument64, void*(const void*, size_t, const char*));
  PARKA_PDFIUM(FPDF_GetLastError, uint64_t());
  PARKA_PDFIUM(FPDF_GetPageCount, int(void*));
  PARKA_PDFIUM(FPDF_GetMetaText, uint64_t(void*, const char*, void*, uint64_t));
  PARKA_PDFIUM(FPDF_LoadPage, void*(void*, int));
  PARKA_PDFIUM(FPDF_ClosePage, void(void*));
  PARKA_PDFIUM(FPDFText_LoadPage, void*(void*));
  PARKA_PDFIUM(FPDFText_ClosePage, void(void*));
  PARKA_PDFIUM(FPDFText_CountChars, int(void*));
  PARKA_PDFIUM(FPDFText_GetUnicode, uint32_t(void*, int));
#undef PARKA_PDFIUM
};

std::string PdfProperty(const PdfiumApi& api, void* document, const char* name) {
  std::u16string units(api.FPDF_GetMetaText(document, name, nullptr, 0) / 2, u'\0');
  api.FPDF_GetMetaText(document, name, units.data(), units.size() * 2);
  return ToUtf8(units.substr(0, units.find(u'\0')));
}

Result<std::string> PdfPageText(const PdfiumApi& api, void* document, int number) {
  using Object = std::unique_ptr<void, void (*)(void*)>;
  const Object page(api.FPDF_LoadPage(document, number), api.FPDF_ClosePage);
  const Object text(page ? api.FPDFText_LoadPage(page.get()) : nullptr, api.FPDFText_ClosePage);
  if (!text) return Invalid("page {} of the PDF is damaged", number + 1);
  std::u16string units;
  for (int at = 0, count = api.FPDFText_CountChars(text.get()); at < count; ++at) {
    const uint32_t code = api.FPDFText_GetUnicode(text.get(), at);
    // PDFium ends a line with CR LF, and gives 2 for the hyphen that breaks a word.
    if (code == 0 || code == '\r' || code == 2) continue;
    if (code > 0xFFFF) units.push_back(0xD800 + ((code - 0x10000) >> 10));
    units.push_back(code > 0xFFFF ? 0xDC00 + (code & 0x3FF) : code);
  }
  return ToUtf8(units, U'\uFFFD');
}

// The process ends after this, which closes the document.
Status RunPdfium(const PdfiumApi& api, std::string_view bytes, size_t max_bytes,
                 DocumentText& out) {
  api.FPDF_InitLibrary();
  void* document = api.FPDF_LoadMemDocument64(bytes.data(), bytes.size(), nullptr);
  if (document == nullptr) {
    const bool is_locked = api.FPDF_GetLastError() == PdfiumApi::kNeedsPassword;
    return Invalid("the PDF cannot be opened: it {}", is_locked ? "has a password" : "is damaged");
  }
  const int pages = api.FPDF_GetPageCount(document);
  out.metadata = {{"Content-Type", "application/pdf"},
                  {"xmpTPg:NPages", std::to_string(pages)},
                  {"dc:title", PdfProperty(api, document, "Title")},
                  {"dc:creator", PdfProperty(api, document, "Author")}};
  for (int number = 0; number < pages && out.text.size() <= max_bytes; ++number) {
    PARKA_ASSIGN(const std::string text, PdfPageText(api, document, number));
    out.text.append(Trim(text)).append("\n\n");
  }
  return Status::OK();
}

bool StartsAsZlib(std::string_view bytes) {
  return bytes.size() > 2 && (bytes[0] & 0x8F) == 8 &&
         (static_cast<uint8_t>(bytes[0]) << 8 | static_cast<uint8_t>(bytes[1])) % 31 == 0;
}

// Takes what a stream inflates to from `room`, until none is left. Returns the bytes that it read.
Result<size_t> CountInflated(std::string_view stream, int depth, int64_t& room) {
  if (!StartsAsZlib(stream) || depth > 8) return 0;
  PARKA_ASSIGN(const auto codec, arrow::util::Codec::Create(arrow::Compression::GZIP));
  PARKA_ASSIGN(const auto inflater, codec->MakeDecompressor());
  std::string block(16 << 10, '\0');
  std::string inner;
  size_t read = 0;
  while (room >= 0 && !inflater->IsFinished()) {
    const auto step = inflater->Decompress(
        std::ssize(stream) - read, reinterpret_cast<const uint8_t*>(stream.data()) + read,
        std::ssize(block), reinterpret_cast<uint8_t*>(block.data()));
    if (!step.ok() || step->bytes_read + step->bytes_written == 0) break;
    read += step->bytes_read;
    room -= step->bytes_written;
    // Filters can be chained.
    if (inner.empty() || StartsAsZlib(inner)) inner.append(block, 0, step->bytes_written);
  }
  PARKA_TRY(CountInflated(inner, depth + 1, room));
  return read;
}

Status CheckInflatedSize(std::string_view pdf) {
  const int64_t limit = kPdfInflatedBytes + kPdfInflatedPerByte * std::ssize(pdf);
  int64_t room = limit;
  for (size_t done = 0, at = 0; (at = pdf.find("stream", done)) != pdf.npos && room >= 0;) {
    std::string_view dictionary = pdf.substr(done, at - done);
    dictionary.remove_prefix(dictionary.rfind(" obj") + 1);
    done = std::min(pdf.find_first_not_of("\r\n", at + std::strlen("stream")), pdf.size());
    // Taking out the text leaves these packed.
    if (dictionary.find("/Width") != pdf.npos || dictionary.find("/EmbeddedFile") != pdf.npos)
      continue;
    PARKA_ASSIGN(const size_t read, CountInflated(pdf.substr(done), 0, room));
    done += read;
  }
  if (room >= 0) return Status::OK();
  return Invalid("the PDF inflates to over the limit of {} for its size", FormatBytes(limit));
}

// The answer of the other process is texts that each end in a zero: the error,
// the metadata's keys and values, and the document's text.
std::string PackAnswer(const Status& status, const DocumentText& document) {
  std::string all = status.message() + '\0';
  for (const auto& [key, value] : document.metadata)
    all.append(key).append(1, '\0').append(FirstUnits(value, 4000)).append(1, '\0');
  return all.append(1, '\0').append(document.text);
}

Status UnpackAnswer(const char* at, DocumentText& document) {
  const auto next = [&] { return std::string(std::exchange(at, at + std::strlen(at) + 1)); };
  if (const std::string error = next(); !error.empty()) return Invalid("{}", error);
  for (std::string key = next(); !key.empty(); key = next()) document.metadata[key] = next();
  document.text = next();
  return Status::OK();
}

void LimitThisProcess(int64_t seconds, int64_t more_bytes) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (const int signal : {SIGABRT, SIGSEGV, SIGBUS}) std::signal(signal, SIG_DFL);
  close(STDERR_FILENO);
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const auto limit = [](auto resource, rlim_t most) {
    const rlimit both{most, most};
    setrlimit(resource, &both);
  };
  limit(RLIMIT_CORE, 0);
  limit(RLIMIT_CPU, seconds);
  if (pages > 0) limit(RLIMIT_AS, pages * sysconf(_SC_PAGESIZE) + more_bytes);
}

Status AwaitPdfProcess(pid_t child, int64_t seconds, const Runtime& runtime) {
  // Far beyond its limit of processor time, so that a busy machine fails no document.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60 * seconds);
  Status status;
  while (waitpid(child, nullptr, WNOHANG) == 0) {
    status = runtime.CheckStop();
    if (std::chrono::steady_clock::now() > deadline) status = IoError("reading a PDF has stalled");
    if (!status.ok()) kill(child, SIGKILL);
    usleep(500);
  }
  return status;
}

}  // namespace

Status ReadPdf(std::string_view bytes, size_t max_bytes, const Runtime& runtime,
               DocumentText& out) {
  static const PdfiumApi api;
  PARKA_TRY(api.library.status());
  PARKA_TRY(CheckInflatedSize(bytes));
  const int64_t seconds = kPdfSeconds + std::ssize(bytes) / kPdfBytesPerSecond;
  const int64_t memory = kPdfMemoryBytes + 2 * std::ssize(bytes);
  // The first byte says that the answer is there.
  const size_t size = max_bytes + (64 << 10);
  auto* shared = static_cast<char*>(mmap(nullptr, size, PROT_READ | PROT_WRITE,
                                         MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  const std::shared_ptr<char> mapping(shared, [size](char* at) { munmap(at, size); });
  const pid_t child = shared != MAP_FAILED ? fork() : -1;
  if (child < 0) return IoError("cannot start reading a PDF: {}", std::strerror(errno));
  if (child == 0) {
    LimitThisProcess(seconds, memory);
    const Status status = Guarded([&] { return RunPdfium(api, bytes, max_bytes, out); });
    PackAnswer(status, out).copy(shared + 1, size - 2);
    shared[0] = 1;
    _exit(0);
  }
  PARKA_TRY(AwaitPdfProcess(child, seconds, runtime));
  if (shared[0] != 0) return UnpackAnswer(shared + 1, out);
  return Invalid("the PDF is damaged, or takes over the limit of {} s or {} for its size", seconds,
                 FormatBytes(memory));
}

}  // namespace parka
