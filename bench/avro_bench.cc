// Prints what a value costs to decode from Avro to columns when the reader's fields are in another
// order than the writer's, at 20 and at 1,000 fields. Both decode equal volumes in equal chunks.

#include <arrow/record_batch.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <limits>
#include <random>

#include "format/avro/avro_binary.h"
#include "format/avro/avro_decoder.h"

namespace parka {
namespace {

constexpr int kChunks = 6;
constexpr int kValuesPerChunk = 2'000'000;  // About 16 MB.
constexpr int kRepeats = 6;

constexpr std::array kKinds = {AvroKind::kLong, AvroKind::kString, AvroKind::kDouble,
                               AvroKind::kInt, AvroKind::kString};

void AppendRandomValue(AvroKind kind, std::mt19937_64& random, std::string& out) {
  const bool is_null = random() % 20 == 0;
  AppendAvroLong(is_null ? 0 : 1, out);
  if (is_null) return;
  if (kind == AvroKind::kString) {
    AppendAvroBytes(std::string(4 + random() % 12, 'x'), out);
  } else if (kind == AvroKind::kDouble) {
    AppendAvroRaw(static_cast<double>(random()), out);
  } else {
    AppendAvroLong(static_cast<int64_t>(random() >> (kind == AvroKind::kInt ? 49 : 23)), out);
  }
}

class Workload {
 public:
  Status Generate(int field_count) {
    std::mt19937_64 random(1);
    AvroSchema writer{.kind = AvroKind::kRecord, .full_name = "row"};
    for (int i = 0; i < field_count; ++i) {
      writer.fields.push_back(
          {fmt::format("field_{}", i), WithNull(PrimitiveType(kKinds[i % kKinds.size()])), "null"});
    }
    std::vector<std::string> wanted;
    wanted.reserve(writer.fields.size());
    for (const AvroField& field : writer.fields) wanted.push_back(field.name);
    std::ranges::shuffle(wanted, random);
    PARKA_ASSIGN(decoder_, AvroDecoder::Compile(SharedType(writer), wanted));
    for (Chunk& chunk : chunks_) {
      std::vector<size_t> bounds = {0};
      for (int row = 0; row < kValuesPerChunk / field_count; ++row) {
        for (int i = 0; i < field_count; ++i) {
          AppendRandomValue(kKinds[i % kKinds.size()], random, chunk.bytes);
        }
        bounds.push_back(chunk.bytes.size());
      }
      for (size_t i = 1; i < bounds.size(); ++i) {
        chunk.records.emplace_back(chunk.bytes.data() + bounds[i - 1], bounds[i] - bounds[i - 1]);
      }
    }
    return Status::OK();
  }

  /// Keeps the best processor time, which other work on the machine disturbs least.
  Status Measure() {
    for (const Chunk& chunk : chunks_) {
      const std::clock_t start = std::clock();
      PARKA_ASSIGN(BatchPtr batch, decoder_->Decode(chunk.records));
      const int64_t values = batch->num_rows() * batch->num_columns();
      batch.reset();
      const double ns = 1e9 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
      best_ns_ = std::min(best_ns_, ns / static_cast<double>(values));
    }
    return Status::OK();
  }

  double ns_per_value() const { return best_ns_; }

 private:
  struct Chunk {
    std::string bytes;
    std::vector<std::string_view> records;
  };

  AvroDecoderPtr decoder_;
  std::array<Chunk, kChunks> chunks_;
  double best_ns_ = std::numeric_limits<double>::infinity();
};

Status Run() {
  Workload narrow;
  Workload wide;
  PARKA_TRY(narrow.Generate(20));
  PARKA_TRY(wide.Generate(1000));
  for (int i = 0; i < kRepeats; ++i) {
    PARKA_TRY(narrow.Measure());
    PARKA_TRY(wide.Measure());
  }
  fmt::println(R"({{"ns_per_value_20":{:.3f},"ns_per_value_1000":{:.3f}}})", narrow.ns_per_value(),
               wide.ns_per_value());
  return Status::OK();
}

}  // namespace
}  // namespace parka

int main() {
  const arrow::Status status = parka::Run();
  if (!status.ok()) status.Warn();
  return status.ok() ? 0 : 1;
}
