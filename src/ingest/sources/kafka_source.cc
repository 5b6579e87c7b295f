#include <fmt/ranges.h>
#include "ingest/sources/kafka_messages.h"

namespace parka {
namespace {

constexpr const char* kTopicIdState = "topic_id";
constexpr int64_t kMessageBatchRows = 4096;
constexpr size_t kMessageBatchBytes = 1 << 20;

// Brokers may come to have ids for topics, or fail to tell one.
bool AreComparableIds(std::string_view a, std::string_view b) {
  const std::string_view cluster = KafkaClient::kClusterIdPrefix;
  return !a.empty() && !b.empty() && a.starts_with(cluster) == b.starts_with(cluster);
}

struct TopicAddress {
  std::string servers;
  std::string topic;

  static Result<TopicAddress> Of(const SourceSpec& spec) {
    PARKA_ASSIGN(const std::string location, KafkaLocation(spec));
    const auto parts = SplitList(location.substr(std::strlen("kafka://")), '/');
    if (parts.size() != 2) return Usage("write a topic as kafka://HOST:PORT/TOPIC");
    return TopicAddress{parts[0], parts[1]};
  }

  Result<std::shared_ptr<KafkaClient>> Connect(const SourceSpec& spec) const {
    StringMap settings = spec.properties.Foreign();
    settings["bootstrap.servers"] = servers;
    return KafkaClient::Open(topic, std::move(settings), spec.runtime);
  }
};

// Each partition gets an equal share of the limit, and what one leaves goes to the others.
KafkaOffsets ShareOut(const KafkaOffsets& begin, const KafkaOffsets& latest, int64_t limit) {
  std::vector<std::pair<int64_t, int32_t>> backlogs;
  for (const auto& [partition, offset] : begin)
    backlogs.emplace_back(latest.at(partition) - offset, partition);
  std::ranges::sort(backlogs);
  KafkaOffsets end = begin;
  int64_t left = std::ssize(backlogs);
  for (const auto& [backlog, partition] : backlogs) {
    const int64_t share = std::min(backlog, limit / left--);
    end[partition] += share;
    limit -= share;
  }
  return end;
}

class KafkaSource final : public Source {
 public:
  Status Open(const SourceSpec& spec) {
    const Properties& properties = spec.properties;
    PARKA_ASSIGN(const TopicAddress address, TopicAddress::Of(spec));
    topic_ = address.topic;
    start_ = properties.OneOf(
        "auto.offset.reset", spec.by_class ? "latest, earliest, group" : "earliest, latest, group");
    checkpoint_type_ = ToLower(properties.Text("~source.kafka.checkpoint.type"));
    limit_ = properties.Number("~kafka.source.maxEvents", 5'000'000);
    if (spec.limit > 0) limit_ = spec.limit;
    fails_on_loss_ = properties.Bool("~source.kafka.enable.failOnDataLoss", true);
    tells_group_ = properties.Bool("~source.kafka.enable.commit.offset");
    if (tells_group_ || start_ == "group") PARKA_TRY(properties.Required("group.id"));
    // Debezium's delete comes just before its tombstone.
    tombstones_ = spec.changes == SourceSpec::Changes::kDebezium
                      ? "skip"
                      : properties.AnyOf("parka.kafka.tombstones", "delete, skip");
    PARKA_ASSIGN(format_, MessageFormat::Of(spec, topic_));
    return address.Connect(spec).Value(&client_);
  }

  Result<Recognition> Recognise(const SourcePosition& unnamed,
                                const Round& /*round*/) const override {
    if (unnamed.text.starts_with(topic_ + ",")) return Recognition::kYes;
    const bool is_typed = ParseInt(unnamed.text) && !checkpoint_type_.empty();
    return is_typed || unnamed.text.empty() ? Recognition::kPerhaps : Recognition::kNo;
  }

  Result<Fetched> Fetch(const SourcePosition& from, Round& round) override {
    PARKA_ASSIGN(const KafkaOffsets earliest, client_->OffsetsAt(KafkaClient::kEarliest));
    PARKA_ASSIGN(const KafkaOffsets latest, client_->OffsetsAt(KafkaClient::kLatest));
    PARKA_ASSIGN(KafkaOffsets begin, StartOf(from, latest));
    // A partition that has been added since has had messages from offset 0.
    for (const auto& [partition, offset] : earliest)
      begin.try_emplace(partition, from.state.contains(kTopicIdState) ? 0 : offset);
    Fetched fetched{.next = {topic_}, .is_text = !format_.is_avro, .omits_nulls = !format_.is_avro};
    fetched.next.state = from.state;
    if (begin != latest || from.text.empty()) PARKA_TRY(CheckSameTopic(fetched.next.state));
    PARKA_TRY(FitToTopic(begin, earliest, latest, round));
    std::shared_ptr<Tombstones> tombstones;
    if (tombstones_ != "skip" && round.takes_deletes)
      tombstones =
          std::make_shared<Tombstones>(topic_, format_.registry, tombstones_ == "delete", round);
    const RowBufferPtr messages = round.NewBuffer(MessageSchema());
    arrow::ArrayBuilder& open = messages->open_rows();
    const auto collect = [&, partition = -1,
                          bytes = size_t{0}](KafkaMessage message) mutable -> Result<bool> {
      const std::string key = Tagged(message.key_tag, message.key);
      const std::string value = Tagged(message.value_tag, message.value);
      if (!key.empty()) message.key = key;
      if (!value.empty()) message.value = value;
      if (!message.value) return tombstones ? tombstones->Add(message) : true;
      if (std::exchange(partition, message.partition) != message.partition ||
          open.length() == kMessageBatchRows || bytes >= kMessageBatchBytes) {
        bytes = 0;
        PARKA_TRY(messages->Seal());
      }
      bytes += message.value->size();
      PARKA_TRY(AppendRecord(open, message.offset, partition, message.timestamp_ms, message.key,
                             message.value));
      return true;
    };
    PARKA_ASSIGN(const KafkaOffsets next,
                 client_->Read(begin, ShareOut(begin, latest, limit_), collect));
    if (tombstones) PARKA_TRY(tombstones->Finish());
    round.result.lag_unit = "events";
    for (const auto& [partition, offset] : next) {
      fetched.next.text += fmt::format(",{}:{}", partition, offset);
      round.result.lag += latest.at(partition) - offset;
    }
    if (tells_group_)
      round.after_commit.emplace_back([this, next] { return client_->CommitToGroup(next); });
    PARKA_TRY(messages->Seal());
    if (messages->rows() > 0) {
      PARKA_ASSIGN(fetched.read, DecodeMessages(format_, *messages, tombstones, round, fetched));
    }
    return fetched;
  }

 private:
  // Empty if there is nothing to put in front.
  static std::string Tagged(std::string_view tag, const std::optional<std::string_view>& bytes) {
    return tag.empty() || !bytes ? "" : std::string(SchemaTagOf(tag)).append(*bytes);
  }

  Status CheckSameTopic(StringMap& state) const {
    const std::string known = Lookup(state, kTopicIdState);
    const std::string id = client_->TopicId();
    const bool is_weaker = id.empty() || id.starts_with(KafkaClient::kClusterIdPrefix);
    state = {{kTopicIdState, is_weaker && !known.empty() ? known : id}};
    if (!AreComparableIds(id, known) || id == known) return Status::OK();
    return Invalid(
        "{} is another topic than the one that the checkpoint is of, as if it had been made anew; "
        "pass --ignore-checkpoint or --checkpoint",
        topic_);
  }

  // A partition that is left out starts at its earliest offset.
  Result<KafkaOffsets> StartOf(const SourcePosition& from, const KafkaOffsets& latest) {
    const auto number = ParseInt(from.text);
    if (number && checkpoint_type_ == "single_offset" && latest.size() == 1) {
      return KafkaOffsets{{latest.begin()->first, *number}};
    }
    if (number && checkpoint_type_ == "timestamp") {
      PARKA_ASSIGN(KafkaOffsets offsets, client_->OffsetsAt(*number));
      for (auto& [partition, offset] : offsets) {
        if (latest.contains(partition) && (offset < 0 || offset > latest.at(partition))) {
          offset = latest.at(partition);
        }
      }
      return offsets;
    }
    if (from.text.empty()) {
      if (start_ != "group") return start_ == "latest" ? latest : KafkaOffsets();
      PARKA_ASSIGN(KafkaOffsets offsets, client_->GroupOffsets());
      std::erase_if(offsets, [](const auto& entry) { return entry.second < 0; });
      return offsets;
    }
    const std::vector<std::string> parts = SplitList(from.text);
    KafkaOffsets offsets;
    for (size_t i = 1; i < parts.size(); ++i) {
      const std::vector<std::string> pair = SplitList(parts[i], ':');
      if (pair.size() != 2 || !ParseInt(pair[0]) || ParseInt(pair[1]).value_or(-1) < 0) break;
      offsets[static_cast<int32_t>(*ParseInt(pair[0]))] = *ParseInt(pair[1]);
    }
    if (!offsets.empty() && offsets.size() + 1 == parts.size() && parts[0] == topic_)
      return offsets;
    return Invalid(
        "the checkpoint '{}' is not one of this topic, such as {},0:17; pass --checkpoint or "
        "--ignore-checkpoint",
        from.text, topic_);
  }

  Status FitToTopic(KafkaOffsets& begin, const KafkaOffsets& earliest, const KafkaOffsets& latest,
                    const Round& round) const {
    for (const auto& [partition, first] : earliest) {
      int64_t& offset = begin.at(partition);
      if (offset >= first) continue;
      const std::string loss =
          fmt::format("offsets {} to {} of {}, partition {} expired before they were read", offset,
                      first - 1, topic_, partition);
      if (fails_on_loss_)
        return Invalid(
            "{}; to go on without them, set "
            "hoodie.streamer.source.kafka.enable.failOnDataLoss=false",
            loss);
      round.runtime->Warn(loss);
      offset = first;
    }
    for (const auto& [partition, offset] : begin) {
      if (latest.contains(partition) && offset <= latest.at(partition)) continue;
      return Invalid(
          "the checkpoint is at offset {} of {}, partition {}, which is past its end; if the topic "
          "was made anew, pass --ignore-checkpoint",
          offset, topic_, partition);
    }
    return Status::OK();
  }

  std::string topic_;
  std::string start_;
  std::string checkpoint_type_;
  std::string tombstones_;
  int64_t limit_ = 0;
  bool fails_on_loss_ = false;
  bool tells_group_ = false;
  MessageFormat format_;
  std::shared_ptr<KafkaClient> client_;
};

}  // namespace

Result<std::string> KafkaLocation(const SourceSpec& spec) {
  if (!spec.location.empty()) return spec.location;
  PARKA_ASSIGN(const std::string topic, spec.properties.Required("~source.kafka.topic"));
  PARKA_ASSIGN(const std::string servers, spec.properties.Required("bootstrap.servers"));
  // A server may come with its protocol, which the settings repeat.
  std::vector<std::string> hosts = SplitList(servers);
  for (std::string& host : hosts) host.erase(0, host.rfind('/') + 1);
  return fmt::format("kafka://{}/{}", fmt::join(hosts, ","), topic);
}

Result<std::optional<size_t>> FindSameTopic(const SourceSpec& spec, const StoredSources& stored) {
  PARKA_ASSIGN(const TopicAddress address, TopicAddress::Of(spec));
  std::optional<std::string> id;
  for (size_t number = 0; number < stored.records().size(); ++number) {
    const SourceRecord& record = stored.records()[number];
    if (!record.name.starts_with("kafka://") || !record.name.ends_with("/" + address.topic))
      continue;
    if (!id) {
      PARKA_ASSIGN(const auto client, address.Connect(spec));
      PARKA_TRY(client->OffsetsAt(KafkaClient::kLatest));
      id = client->TopicId();
    }
    const std::string known = Lookup(record.position.state, kTopicIdState);
    if (known == *id && !known.empty()) return number;
    if (AreComparableIds(known, *id)) continue;
    return Invalid(
        "the table has read {0}, and the brokers do not tell whether this is the same topic; if it "
        "is, set parka.source.moved.from={0}",
        record.name);
  }
  return std::nullopt;
}

Result<SourcePtr> OpenKafkaSource(const SourceSpec& spec) {
  auto source = std::make_shared<KafkaSource>();
  PARKA_TRY(source->Open(spec));
  return source;
}

}  // namespace parka
