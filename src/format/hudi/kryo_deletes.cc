#include "format/hudi/kryo_deletes.h"

#include <bit>
#include <optional>

#include "base/big_endian.h"
#include "base/encodings.h"
#include "format/avro/avro_binary.h"
#include "types/spark_calendar.h"

namespace parka {
namespace {

constexpr std::string_view kKryoKeyClass = "org.apache.hudi.common.model.HoodieKey";
constexpr std::string_view kKryoRecordClass = "org.apache.hudi.common.model.DeleteRecord";

/// Kryo's numbers for the classes that need no name.
enum KryoCode : uint8_t {
  kKryoNull = 0,
  kKryoNamed = 1,
  kKryoInt = 2,
  kKryoString = 3,
  kKryoFloat = 4,
  kKryoBoolean = 5,
  kKryoLong = 9,
  kKryoDouble = 10,
  // Hudi registers Avro's Utf8 after its own classes, which grew in number.
  kKryoUtf8Of012 = 12,
  kKryoUtf8Of013 = 29,
  kKryoUtf8Of014 = 30,
};

// Strings are turned into UTF-8 where they lie, which never lengthens them.
class KryoReader {
 public:
  /// `utf8_numbers` is how many numeric fields Avro's Utf8 has, should it come field by field.
  KryoReader(std::string_view payload, int utf8_numbers)
      : result_{.bytes = {payload.begin(), payload.end()}},
        in_({result_.bytes.data(), result_.bytes.size()}),
        utf8_numbers_(utf8_numbers) {}

  bool met_utf8_fields() const { return met_utf8_fields_; }

  Result<KryoDeletes> Read() {
    const std::string_view array = Class().name;
    const bool of_keys = array == fmt::format("[L{};", kKryoKeyClass);
    if (!of_keys && array != fmt::format("[L{};", kKryoRecordClass)) {
      return Corrupt("a delete block holds no array of deletes");
    }
    Reference(Kind::kOther, [&] {
      const uint64_t count = Varint();
      if (count == 0) in_.Fail();
      for (uint64_t i = 1; i < count && !in_.failed(); ++i) {
        result_.entries.push_back(of_keys ? KryoDeletes::Entry{Key()} : Record());
      }
      return std::string_view();
    });
    if (!unknown_.empty()) {
      return Unsupported("a delete's ordering value of {} is not supported", unknown_);
    }
    if (!in_.done()) {
      return Corrupt("entry {} of a Kryo delete block cannot be read", result_.entries.size());
    }
    return std::move(result_);
  }

 private:
  enum class Kind : uint8_t { kString, kBytes, kKey, kRecord, kOrdering, kOther };

  /// What a later reference may stand for. A record or an ordering value is found in its entry.
  struct Object {
    Kind kind = Kind::kOther;
    std::string_view text;
    size_t entry = 0;
  };

  struct JavaClass {
    uint64_t code = kKryoNull;
    std::string_view name;
  };

  uint8_t Byte() { return in_.Raw<uint8_t>(); }

  // The ninth byte, if there is one, has eight bits of value.
  uint64_t Varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 56; shift += 7) {
      const uint8_t byte = Byte();
      value |= uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return value;
    }
    return value | uint64_t{Byte()} << 56;
  }

  int64_t Signed() {
    const uint64_t bits = Varint();
    return static_cast<int64_t>(bits >> 1 ^ -(bits & 1));
  }

  template <typename Real, typename Bits>
  Real BigEndianReal() {
    const std::string_view bytes = in_.Fixed(sizeof(Real));
    return bytes.empty() ? 0 : std::bit_cast<Real>(LoadBigEndian<Bits>(bytes.data()));
  }

  std::string_view Counted() { return in_.Fixed(static_cast<int64_t>(Varint() - 1)); }

  uint32_t Utf16Unit() {
    const uint32_t lead = Byte();
    if (lead < 0x80) return lead;
    if (lead < 0xC0 || lead >= 0xF0) in_.Fail();
    const uint32_t second = Byte() & 0x3FU;
    if (lead < 0xE0) return (lead & 0x1F) << 6 | second;
    return (lead & 0x0F) << 12 | second << 6 | (Byte() & 0x3FU);
  }

  std::string_view String() {
    if (in_.remaining() == 0) in_.Fail();
    if (in_.failed()) return {};
    char* const start = result_.bytes.data() + (in_.position() - result_.bytes.data());
    char* out = start;
    uint8_t byte = Byte();
    if (byte < 0x80) {
      // ASCII, whose last character is marked.
      for (; byte < 0x80 && !in_.failed(); ++out) byte = Byte();
      if (in_.failed()) return {};
      *out++ = static_cast<char>(byte & 0x7F);
      return {start, out};
    }
    std::u16string units;
    uint64_t count = (byte & 0x3FU) | ((byte & 0x40) != 0 ? Varint() << 6 : 0);
    for (; count > 1 && !in_.failed(); --count) units += static_cast<char16_t>(Utf16Unit());
    if (in_.failed()) return {};
    // Java writes half a surrogate pair as '?', and so the rows hold it.
    return {start, std::ranges::copy(ToUtf8(units), start).out};
  }

  JavaClass Class() {
    const uint64_t code = Varint();
    if (code != kKryoNamed) return {code};
    const uint64_t number = Varint();
    if (number == class_names_.size()) class_names_.push_back(String());
    if (number < class_names_.size()) return {code, class_names_[number]};
    in_.Fail();
    return {};
  }

  /// Empty for null. `read` takes an object met for the first time, and gives its text.
  template <typename Read>
  std::optional<Object> Reference(Kind kind, const Read& read) {
    const uint64_t mark = Varint();
    if (mark == 0) return std::nullopt;
    if (mark == 1) {
      const size_t number = objects_.size();
      objects_.emplace_back();
      const std::string_view text = read();
      return objects_[number] = {kind, text, result_.entries.size()};
    }
    if (mark - 2 < objects_.size() && objects_[mark - 2].kind == kind) return objects_[mark - 2];
    in_.Fail();
    return std::nullopt;
  }

  std::string_view Required(const std::optional<Object>& object) {
    if (!object) in_.Fail();
    return object ? object->text : std::string_view();
  }

  std::optional<Object> StringObject() {
    return Reference(Kind::kString, [&] { return String(); });
  }

  // Kryo takes fields in the order of their names: the partition path comes first.
  std::string_view Key() {
    if (Class().name != kKryoKeyClass) in_.Fail();
    return Required(Reference(Kind::kKey, [&] {
      StringObject();
      return Required(StringObject());
    }));
  }

  KryoDeletes::Entry Record() {
    if (Class().name != kKryoRecordClass) in_.Fail();
    KryoDeletes::Entry entry;
    const auto record = Reference(Kind::kRecord, [&] {
      entry.key = Key();
      entry.ordering = Ordering();
      return std::string_view();
    });
    if (!record) in_.Fail();
    return record && record->entry < result_.entries.size() ? result_.entries[record->entry]
                                                            : entry;
  }

  WrappedValue Ordering() {
    const JavaClass type = Class();
    switch (type.code) {
      case kKryoNull:
        return {};
      case kKryoInt:
        return {Wrapper::kInt, Signed()};
      case kKryoLong:
        return {Wrapper::kLong, Signed()};
      case kKryoBoolean:
        return {Wrapper::kBoolean, in_.Boolean()};
      case kKryoFloat:
        return {.wrapper = Wrapper::kFloat, .real = BigEndianReal<float, uint32_t>()};
      case kKryoDouble:
        return {.wrapper = Wrapper::kDouble, .real = BigEndianReal<double, int64_t>()};
      case kKryoString:
        return {.wrapper = Wrapper::kString, .bytes = Required(StringObject())};
      default:
        break;
    }
    WrappedValue value;
    const auto object = Reference(Kind::kOrdering, [&] {
      value = OrderingObject(type);
      return std::string_view();
    });
    return object && object->entry < result_.entries.size()
               ? result_.entries[object->entry].ordering
               : value;
  }

  WrappedValue OrderingObject(const JavaClass& type) {
    if (type.code == kKryoUtf8Of012 || type.code == kKryoUtf8Of013 || type.code == kKryoUtf8Of014) {
      return {.wrapper = Wrapper::kString, .bytes = Counted()};
    }
    if (type.name.ends_with("avro.util.Utf8")) return Utf8ByFields();
    if (type.name == "java.time.LocalDate") return LocalDate();
    if (type.name == "java.sql.Timestamp") {
      return {Wrapper::kTimestampMicros, Int128{static_cast<int64_t>(Varint())} * 1000};
    }
    if (type.name == "java.math.BigDecimal") {
      const Int128 unscaled = in_.Decimal(static_cast<int64_t>(Varint() - 1));
      const int64_t scale = Signed();
      if (scale < 0 || scale > 38) in_.Fail();
      return {.wrapper = Wrapper::kDecimal, .integer = unscaled, .scale = static_cast<int>(scale)};
    }
    if (!in_.failed()) {
      unknown_ = type.name.empty() ? fmt::format("Kryo's class number {}", type.code)
                                   : fmt::format("class {:?}", type.name.substr(0, 200));
    }
    in_.Fail();
    return {};
  }

  // Its buffer, any cached hash, its length, and any cached String.
  WrappedValue Utf8ByFields() {
    met_utf8_fields_ = true;
    const std::string_view buffer = Required(Reference(Kind::kBytes, [&] { return Counted(); }));
    for (int i = 1; i < utf8_numbers_; ++i) Varint();
    const auto length = static_cast<uint64_t>(Signed());
    StringObject();
    if (length > buffer.size()) in_.Fail();
    return {.wrapper = Wrapper::kString, .bytes = buffer.substr(0, length)};
  }

  WrappedValue LocalDate() {
    const auto days = spark::CivilDate{static_cast<int32_t>(Varint()), Byte(), Byte()}.Days();
    if (!days) in_.Fail();
    return {Wrapper::kDate, days.value_or(0)};
  }

  KryoDeletes result_;
  AvroCursor in_;
  const int utf8_numbers_;
  bool met_utf8_fields_ = false;
  std::vector<std::string_view> class_names_;
  std::vector<Object> objects_;
  std::string unknown_;
};

}  // namespace

Result<KryoDeletes> DecodeKryoDeletes(std::string_view payload) {
  KryoReader reader(payload, 1);
  Result<KryoDeletes> deletes = reader.Read();
  if (!reader.met_utf8_fields()) return deletes;
  // Utf8's fields vary with the writer's release of Avro, which is recorded nowhere.
  for (const int utf8_numbers : {2, 3}) {
    Result<KryoDeletes> other = KryoReader(payload, utf8_numbers).Read();
    if (!other.ok()) continue;
    if (deletes.ok()) return Unsupported("a Kryo delete block can be read in two ways");
    deletes = std::move(other);
  }
  return deletes;
}

}  // namespace parka
