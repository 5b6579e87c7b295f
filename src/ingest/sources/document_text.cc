#include "ingest/sources/document_text.h"

#include <arrow/io/memory.h>
#include <arrow/util/utf8.h>
#include <libxml/HTMLparser.h>
#include <libxml/xmlreader.h>
#include <zip.h>

#include "ingest/round.h"
#include "input/text_stream.h"

namespace parka {
namespace {

constexpr size_t kMaxDocxBytes = 64 << 20;

using XmlTree = std::unique_ptr<xmlDoc, void (*)(xmlDoc*)>;

std::string_view XmlView(const xmlChar* text) {
  return text == nullptr ? "" : reinterpret_cast<const char*>(text);
}

bool IsOneOf(std::string_view name, std::string_view names) {
  return names.find(fmt::format(" {} ", name)) != names.npos;
}

std::string OwnText(const xmlNode& element) {
  return std::string(element.children == nullptr ? "" : XmlView(element.children->content));
}

// libxml2 limits the depth of these trees.
void AppendHtmlText(const xmlNode* node, bool keeps_spaces, DocumentText& out) {
  std::string& text = out.text;
  const auto end_line = [&](size_t breaks) {
    const size_t end = text.find_last_not_of(" \t\n") + 1;
    const size_t had = std::count(text.begin() + end, text.end(), '\n');
    text.resize(end);
    text.append(std::max(breaks, std::min<size_t>(had, 2)), '\n');
  };
  for (; node != nullptr; node = node->next) {
    if (node->type == XML_TEXT_NODE) {
      for (const char c : XmlView(node->content)) {
        if (keeps_spaces || std::isspace(static_cast<uint8_t>(c)) == 0) {
          text += c;
        } else if (!text.empty() && std::isspace(static_cast<uint8_t>(text.back())) == 0) {
          text += ' ';
        }
      }
    }
    const std::string_view name = XmlView(node->name);
    if (node->type != XML_ELEMENT_NODE || IsOneOf(name, " script style template svg ")) continue;
    if (name == "title") {
      out.metadata.emplace("dc:title", Trim(OwnText(*node)));
      continue;
    }
    const size_t breaks =
        IsOneOf(name, " p h1 h2 h3 h4 h5 h6 pre blockquote table ul ol dl section article hr ")
            ? 2
            : IsOneOf(name,
                      " div br li tr dt dd header footer nav main aside figure figcaption caption "
                      "option ");
    if (breaks > 0) end_line(breaks);
    AppendHtmlText(node->children, keeps_spaces || name == "pre", out);
    if (breaks > 0) end_line(breaks);
    if (name == "td" || name == "th") text += '\t';
  }
}

// Without an encoding, the page's own declaration holds.
Status ReadHtml(std::string_view bytes, const char* encoding, DocumentText& out) {
  if (Trim(bytes).empty()) return Status::OK();
  const std::unique_ptr<xmlParserCtxt, void (*)(xmlParserCtxt*)> parser(htmlNewParserCtxt(),
                                                                        htmlFreeParserCtxt);
  const XmlTree tree(
      htmlCtxtReadMemory(parser.get(), bytes.data(), static_cast<int>(bytes.size()), nullptr,
                         encoding, HTML_PARSE_NONET | HTML_PARSE_NOERROR | HTML_PARSE_NOWARNING),
      xmlFreeDoc);
  const xmlError* error = xmlCtxtGetLastError(parser.get());
  if (!tree || (error != nullptr && error->level == XML_ERR_FATAL)) {
    return Invalid("the HTML cannot be parsed: {}", Trim(error == nullptr ? "" : error->message));
  }
  AppendHtmlText(tree->children, false, out);
  return Status::OK();
}

// As a stream, since a tree takes many times the memory of its text.
Status AppendWordText(xmlTextReader* reader, size_t max_bytes, const Runtime& runtime,
                      DocumentText& out) {
  std::string* sink = nullptr;
  int more = xmlTextReaderRead(reader);
  while (more == 1 && (out.text.size() <= max_bytes || xmlTextReaderDepth(reader) < 3)) {
    if (runtime.stop.IsStopRequested()) return runtime.CheckStop();
    const std::string_view name = XmlView(xmlTextReaderConstLocalName(reader));
    const int type = xmlTextReaderNodeType(reader);
    const bool opens = type == XML_READER_TYPE_ELEMENT;
    // Paragraph properties hold tab stops, and the other two repeat text.
    if (opens && (name == "pPr" || name == "Fallback" || name == "moveFrom")) {
      more = xmlTextReaderNext(reader);
      continue;
    }
    if (opens) {
      const bool is_property = name == "title" || name == "creator";
      sink = is_property ? &out.metadata[fmt::format("dc:{}", name)] : nullptr;
      if (name == "t") sink = &out.text;
      if (name == "tab") out.text += '\t';
      if (name == "noBreakHyphen") out.text += '-';
    }
    if (type == XML_READER_TYPE_END_ELEMENT ||
        (opens && xmlTextReaderIsEmptyElement(reader) == 1)) {
      sink = nullptr;
      if (name == "p" || name == "br" || name == "cr") out.text += '\n';
    } else if (!opens && sink != nullptr && sink->size() <= max_bytes) {
      *sink += XmlView(xmlTextReaderConstValue(reader));
    }
    more = xmlTextReaderRead(reader);
  }
  return more < 0 ? Invalid("it is damaged") : Status::OK();
}

Status ReadDocx(std::string_view bytes, size_t max_bytes, const Runtime& runtime,
                DocumentText& out) {
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
  const std::unique_ptr<zip_t, void (*)(zip_t*)> archive(
      zip_open_from_source(source, ZIP_RDONLY, nullptr), zip_discard);
  if (!archive) {
    zip_source_free(source);
    return Invalid("the file is a damaged zip archive");
  }
  if (zip_name_locate(archive.get(), "word/document.xml", 0) < 0) {
    return Invalid("the file is a zip archive, but no DOCX");
  }
  out.metadata["Content-Type"] =
      "application/vnd.openxmlformats-officedocument.wordprocessingml.document";
  size_t unpacked = 0;
  for (const char* part :
       {"word/document.xml", "word/footnotes.xml", "word/endnotes.xml", "docProps/core.xml"}) {
    zip_stat_t stat;
    if (zip_stat(archive.get(), part, 0, &stat) != 0) continue;
    unpacked += stat.size;
    if (stat.size > kMaxDocxBytes || unpacked > kMaxDocxBytes)
      return Invalid("the DOCX unpacks to over the limit of {} MiB", kMaxDocxBytes >> 20);
    std::string xml(stat.size, '\0');
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(zip_fopen(archive.get(), part, 0),
                                                                 zip_fclose);
    if (!file || zip_fread(file.get(), xml.data(), xml.size()) != std::ssize(xml)) {
      return Invalid("{} in the DOCX cannot be unpacked", part);
    }
    const std::unique_ptr<xmlTextReader, void (*)(xmlTextReader*)> reader(
        xmlReaderForMemory(xml.data(), static_cast<int>(xml.size()), nullptr, nullptr,
                           XML_PARSE_NONET | XML_PARSE_NOERROR | XML_PARSE_NOWARNING),
        xmlFreeTextReader);
    PARKA_TRY(Annotate(AppendWordText(reader.get(), max_bytes, runtime, out),
                       fmt::format("{} in the DOCX", part)));
  }
  return Status::OK();
}

// A byte-order mark outranks the encoding.
Result<std::string> DecodeText(std::string_view bytes, const char* encoding) {
  const auto file =
      std::make_shared<arrow::io::BufferReader>(std::make_shared<arrow::Buffer>(bytes));
  PARKA_ASSIGN(const auto stream, TextStream::Open(file, "the file", encoding));
  while (!stream->at_end()) PARKA_TRY(stream->Extend());
  std::string text;
  char previous = 0;
  for (const char c : stream->window()) {
    if (c != '\n' || previous != '\r') text += c == '\r' ? '\n' : c;
    previous = c;
  }
  return text;
}

Status ReadPlainOrHtml(std::string_view bytes, std::string_view extension, DocumentText& out) {
  Result<std::string> text = DecodeText(bytes, "UTF-8");
  const bool is_unicode = text.ok();
  if (!is_unicode) text = DecodeText(bytes, "windows-1252");
  const std::string start =
      ToLower(Trim(text.ok() ? std::string_view(*text) : bytes).substr(0, 14));
  const bool is_html = IsOneOf(extension, " html htm xhtml ") || start == "<!doctype html" ||
                       start.starts_with("<html");
  if (!is_html && (!text.ok() || text->find('\0') != std::string::npos)) {
    return Invalid("the file is not text, Markdown, HTML, PDF or DOCX");
  }
  out.metadata["Content-Type"] = is_html                               ? "text/html"
                                 : IsOneOf(extension, " md markdown ") ? "text/markdown"
                                                                       : "text/plain";
  if (is_html) return is_unicode ? ReadHtml(*text, "UTF-8", out) : ReadHtml(bytes, nullptr, out);
  return std::move(text).Value(&out.text);
}

}  // namespace

Result<DocumentText> ExtractText(std::string_view bytes, std::string_view extension,
                                 size_t max_bytes, const Runtime& runtime) {
  DocumentText document;
  if (bytes.empty()) return document;
  if (bytes.starts_with("%PDF-") || extension == "pdf") {
    PARKA_TRY(ReadPdf(bytes, max_bytes, runtime, document));
  } else if (bytes.starts_with("PK\x03\x04") || extension == "docx") {
    PARKA_TRY(ReadDocx(bytes, max_bytes, runtime, document));
  } else {
    PARKA_TRY(ReadPlainOrHtml(bytes, extension, document));
  }
  std::erase_if(document.metadata, [](const auto& entry) { return entry.second.empty(); });
  return document;
}

Result<ChunkSizes> ReadChunkSizes(const Properties& properties) {
  const int64_t size = properties.Number("~source.unstructured.chunk.size.chars", 2000);
  const int64_t overlap = properties.Number("~source.unstructured.chunk.overlap.chars",
                                            std::min<int64_t>(200, size / 2), 0);
  if (overlap >= size) return Usage("chunk.overlap.chars must be below chunk.size.chars");
  return ChunkSizes{size, overlap};
}

Result<std::vector<TextChunk>> CutIntoChunks(std::string_view text, size_t size, size_t overlap) {
  PARKA_ASSIGN(const std::u16string units, arrow::util::UTF8StringToUTF16(text));
  const auto splits_pair = [&](size_t at) {
    return at < units.size() && (units[at] & 0xFC00) == 0xDC00;
  };
  std::vector<TextChunk> chunks;
  for (size_t start = 0; start < units.size();) {
    const std::u16string_view window = std::u16string_view(units).substr(start, size);
    size_t length = window.size();
    for (const std::u16string_view separator : {u"\n\n", u"\n", u". ", u"! ", u"? ", u" "}) {
      if (start + window.size() == units.size()) break;
      const size_t at = window.rfind(separator);
      if (at == window.npos || at + separator.size() <= std::max(overlap + 1, size / 2)) continue;
      length = at + separator.size();
      break;
    }
    if (splits_pair(start + length)) length = length > overlap + 1 ? length - 1 : length + 1;
    PARKA_ASSIGN(std::string piece, arrow::util::UTF16StringToUTF8(units.substr(start, length)));
    chunks.push_back({std::move(piece), static_cast<int32_t>(start)});
    if (start + length == units.size()) break;
    start += length - overlap;
    start += splits_pair(start);
  }
  return chunks;
}

}  // namespace parka
