#include "ingest/sources/kafka_client.h"

#include <librdkafka/rdkafka.h>

#include <array>
#include <mutex>

#include "base/certificates.h"
#include "ingest/shared_library.h"
#include "ingest/trust_store.h"

namespace parka {
namespace {

// The library only ever gains functions, so one that has the newest of those used here has them
// all.
SharedLibrary& KafkaLibrary() {
  static SharedLibrary library("librdkafka.so.1", "reading from Kafka");
  [[maybe_unused]] static const auto newest =
      library.Find<void()>("rd_kafka_Uuid_most_significant_bits");
  return library;
}

// The function rd_kafka_NAME, which is looked up once.
#define KAFKA(name)                                                        \
  ([] {                                                                    \
    static auto* const function =                                          \
        KafkaLibrary().Find<decltype(rd_kafka_##name)>("rd_kafka_" #name); \
    return function;                                                       \
  }())

template <typename T>
using KafkaPtr = std::unique_ptr<T, void (*)(T*)>;
using PartitionList = KafkaPtr<rd_kafka_topic_partition_list_t>;

// The quoted value after `name=` in a JAAS entry.
std::string JaasValue(const std::string& entry, const std::string& name) {
  size_t at = entry.find_first_of("\"'", entry.find(name));
  std::string value;
  if (at == entry.npos) return value;
  for (const char quote = entry[at++]; at < entry.size() && entry[at] != quote; ++at) {
    at += entry[at] == '\\';
    value += entry[at];
  }
  return value;
}

Status TranslateJavaSettings(StringMap& settings) {
  if (const auto jaas = settings.extract("sasl.jaas.config")) {
    if (jaas.mapped().find("password") == std::string::npos) {
      return Unsupported(
          "sasl.jaas.config is supported for PLAIN and SCRAM; use librdkafka's sasl.* settings");
    }
    settings.emplace("sasl.username", JaasValue(jaas.mapped(), "username"));
    settings.emplace("sasl.password", JaasValue(jaas.mapped(), "password"));
  }
  const auto take = [&](const char* key) {
    const auto entry = settings.extract(key);
    return entry ? entry.mapped() : "";
  };
  take("ssl.truststore.type");
  const std::string password = take("ssl.truststore.password");
  if (const std::string pem = take("ssl.truststore.certificates"); !pem.empty())
    settings["ssl.ca.pem"] = pem;
  if (const std::string store = take("ssl.truststore.location"); !store.empty()) {
    PARKA_ASSIGN(settings["ssl.ca.pem"], ReadTrustStore(store, password));
  }
  const TrustedCertificates system = FindTrustedCertificates();
  if (!settings.contains("ssl.ca.pem") && !system.file.empty())
    settings.emplace("ssl.ca.location", system.file);
  const std::string type = ToUpper(take("ssl.keystore.type"));
  const std::string location = Lookup(settings, "ssl.keystore.location");
  if (!location.empty() && type == "PEM") {
    settings.emplace("ssl.certificate.location", take("ssl.keystore.location"));
    settings.emplace("ssl.key.location", location);
  } else if (!location.empty() && (type == "JKS" || location.ends_with(".jks"))) {
    return Unsupported("{} is a Java key store; export it as PEM, and set ssl.keystore.type=PEM",
                       location);
  }
  if (const auto check = settings.find("ssl.endpoint.identification.algorithm");
      check != settings.end() && check->second.empty()) {
    check->second = "none";
  }
  std::erase_if(settings, [](const auto& entry) {
    return entry.first.ends_with("serializer") || entry.first == "max.poll.records";
  });
  return Status::OK();
}

class RdKafkaClient final : public KafkaClient {
 public:
  RdKafkaClient(std::string name, RuntimePtr runtime)
      : name_(std::move(name)), runtime_(std::move(runtime)) {}

  Status Connect(StringMap settings) {
    reads_headers_ = settings.contains("schema.registry.url");
    std::erase_if(settings, [](const auto& entry) {
      return entry.first.starts_with("schema.registry.") ||
             entry.first.starts_with("basic.auth.") || entry.first.starts_with("bearer.auth.");
    });
    PARKA_TRY(TranslateJavaSettings(settings));
    if (const auto timeout = settings.extract("default.api.timeout.ms")) {
      timeout_ms_ = ParseInt(timeout.mapped()).value_or(timeout_ms_);
    }
    servers_ = Lookup(settings, "bootstrap.servers");
    // A round asks only for what is there already, and takes it as fast as it comes.
    settings.insert({{"client.id", "parka"},
                     {"fetch.wait.max.ms", "10"},
                     {"fetch.queue.backoff.ms", "5"},
                     {"queued.max.messages.kbytes", "16384"}});
    settings["auto.offset.reset"] = "error";
    settings["enable.partition.eof"] = "true";
    settings["enable.auto.commit"] = settings["auto.commit.enable"] = "false";
    KafkaPtr<rd_kafka_conf_t> conf(KAFKA(conf_new)(), KAFKA(conf_destroy));
    std::array<char, 512> error{};
    for (const auto& [key, value] : settings) {
      const auto set =
          KAFKA(conf_set)(conf.get(), key.c_str(), value.c_str(), error.data(), error.size());
      if (set == RD_KAFKA_CONF_UNKNOWN) runtime_->Warn("ignoring the unknown Kafka setting " + key);
      if (set == RD_KAFKA_CONF_INVALID) return Usage("Kafka: {}", error.data());
    }
    KAFKA(conf_set_opaque)(conf.get(), this);
    KAFKA(conf_set_log_cb)(conf.get(), NoteLog);
    client_.reset(KAFKA(new)(RD_KAFKA_CONSUMER, conf.get(), error.data(), error.size()));
    if (!client_) return Invalid("Kafka: {}", error.data());
    std::ignore = conf.release();
    topic_.reset(KAFKA(topic_new)(client_.get(), name_.c_str(), nullptr));
    return topic_ ? Status::OK() : Usage("'{}' is not the name of a topic", name_);
  }

  Result<KafkaOffsets> OffsetsAt(int64_t time_ms) override {
    return Query(time_ms, KAFKA(offsets_for_times));
  }

  std::string TopicId() override {
    // Without a controller, as on brokers that only speak Kafka's protocol, the request would wait.
    std::string id = has_controller_ ? DescribeTopic() : "";
    char* cluster = id.empty() ? KAFKA(clusterid)(client_.get(), 0) : nullptr;
    if (cluster == nullptr) return id;
    id = fmt::format("{}{}", kClusterIdPrefix, cluster);
    KAFKA(mem_free)(client_.get(), cluster);
    return id;
  }

  std::string DescribeTopic() {
    const char* name = name_.c_str();
    const KafkaPtr<rd_kafka_queue_t> queue(KAFKA(queue_new)(client_.get()), KAFKA(queue_destroy));
    const KafkaPtr<rd_kafka_TopicCollection_t> topics(
        KAFKA(TopicCollection_of_topic_names)(&name, 1), KAFKA(TopicCollection_destroy));
    const KafkaPtr<rd_kafka_AdminOptions_t> options(
        KAFKA(AdminOptions_new)(client_.get(), RD_KAFKA_ADMIN_OP_DESCRIBETOPICS),
        KAFKA(AdminOptions_destroy));
    KAFKA(AdminOptions_set_request_timeout)(options.get(), kStepMs, nullptr, 0);
    KAFKA(DescribeTopics)(client_.get(), topics.get(), options.get(), queue.get());
    const KafkaPtr<rd_kafka_event_t> reply(KAFKA(queue_poll)(queue.get(), 2 * kStepMs),
                                           KAFKA(event_destroy));
    if (!reply || KAFKA(event_error)(reply.get()) != RD_KAFKA_RESP_ERR_NO_ERROR) return "";
    size_t count = 0;
    const auto** found = KAFKA(DescribeTopics_result_topics)(
        KAFKA(event_DescribeTopics_result)(reply.get()), &count);
    if (count != 1) return "";
    const rd_kafka_Uuid_t* id = KAFKA(TopicDescription_topic_id)(found[0]);
    const uint64_t high = KAFKA(Uuid_most_significant_bits)(id);
    const uint64_t low = KAFKA(Uuid_least_significant_bits)(id);
    return high == 0 && low == 0 ? "" : fmt::format("{:016x}{:016x}", high, low);
  }

  Result<KafkaOffsets> GroupOffsets() override { return Query(-1, KAFKA(committed)); }

  Status CommitToGroup(const KafkaOffsets& offsets) override {
    const auto code = KAFKA(commit)(client_.get(), ListOf(offsets).get(), /*async=*/0);
    return code == RD_KAFKA_RESP_ERR_NO_ERROR ? Status::OK() : Failure(KAFKA(err2str)(code));
  }

  Result<KafkaOffsets> Read(const KafkaOffsets& begin, const KafkaOffsets& end,
                            const Visitor& visit) override {
    const KafkaPtr<rd_kafka_queue_t> queue(KAFKA(queue_new)(client_.get()), KAFKA(queue_destroy));
    KafkaOffsets next = begin;
    KafkaOffsets open;
    Status status;
    for (const auto& [partition, offset] : begin) {
      if (offset >= end.at(partition)) continue;
      if (KAFKA(consume_start_queue)(topic_.get(), partition, offset, queue.get()) != 0) {
        status = Failure(fmt::format("partition {} cannot be read", partition));
        break;
      }
      open[partition] = end.at(partition);
    }
    if (status.ok()) status = Guarded([&] { return Drain(queue.get(), open, next, visit); });
    for (const auto& [partition, offset] : open) KAFKA(consume_stop)(topic_.get(), partition);
    PARKA_TRY(status);
    return next;
  }

 private:
  static constexpr int kStepMs = 2000;

  static void NoteLog(const rd_kafka_t* client, int level, const char* facility, const char* text) {
    if (level > 3 || std::string_view(facility) != "FAIL") return;
    auto& self = *static_cast<RdKafkaClient*>(KAFKA(opaque)(client));
    const std::lock_guard lock(self.mutex_);
    self.last_failure_ = text;
  }

  std::string_view HeaderOf(const rd_kafka_message_t& message, const char* name) const {
    rd_kafka_headers_t* headers = nullptr;
    const void* value = nullptr;
    size_t size = 0;
    if (!reads_headers_ ||
        KAFKA(message_headers)(&message, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR ||
        KAFKA(header_get_last)(headers, name, &value, &size) != RD_KAFKA_RESP_ERR_NO_ERROR) {
      return {};
    }
    return {static_cast<const char*>(value), size};
  }

  Status Failure(std::string_view what) {
    const std::lock_guard lock(mutex_);
    return IoError("Kafka topic {} at {}: {}{}{}", name_, servers_, what,
                   last_failure_.empty() ? "" : "; ", std::exchange(last_failure_, ""));
  }

  PartitionList ListOf(const KafkaOffsets& offsets) const {
    PartitionList list(KAFKA(topic_partition_list_new)(0), KAFKA(topic_partition_list_destroy));
    for (const auto& [partition, offset] : offsets) {
      KAFKA(topic_partition_list_add)(list.get(), name_.c_str(), partition)->offset = offset;
    }
    return list;
  }

  // In short steps, so that a request to stop is seen.
  Status Persist(const std::function<rd_kafka_resp_err_t()>& step) {
    const int64_t deadline = runtime_->host->NowMs() + timeout_ms_;
    while (true) {
      KAFKA(poll)(client_.get(), 0);
      const rd_kafka_resp_err_t code = step();
      if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return Status::OK();
      PARKA_TRY(runtime_->CheckStop());
      const bool is_final = code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ||
                            code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
                            code == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION;
      if (is_final || runtime_->host->NowMs() > deadline) return Failure(KAFKA(err2str)(code));
      runtime_->host->SleepMs(100);
    }
  }

  Result<KafkaOffsets> Query(int64_t seed, decltype(rd_kafka_committed)* query) {
    KafkaOffsets offsets;
    PARKA_TRY(Persist([&] {
      const rd_kafka_metadata_t* found = nullptr;
      auto code = KAFKA(metadata)(client_.get(), 0, topic_.get(), &found, kStepMs);
      if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return code;
      const KafkaPtr<const rd_kafka_metadata_t> metadata(found, KAFKA(metadata_destroy));
      const std::span brokers(metadata->brokers, metadata->broker_cnt);
      has_controller_ = std::ranges::count(brokers, KAFKA(controllerid)(client_.get(), 0),
                                           &rd_kafka_metadata_broker_t::id) > 0;
      if (metadata->topic_cnt != 1) return RD_KAFKA_RESP_ERR__BAD_MSG;
      const rd_kafka_metadata_topic_t& topic = metadata->topics[0];
      if (topic.err != RD_KAFKA_RESP_ERR_NO_ERROR) return topic.err;
      for (int i = 0; i < topic.partition_cnt; ++i) offsets[topic.partitions[i].id] = seed;
      const PartitionList list = ListOf(offsets);
      code = query(client_.get(), list.get(), kStepMs);
      for (int i = 0; i < list->cnt && code == RD_KAFKA_RESP_ERR_NO_ERROR; ++i) {
        offsets[list->elems[i].partition] = list->elems[i].offset;
        code = list->elems[i].err;
      }
      return code;
    }));
    return offsets;
  }

  // `open` holds the end of each partition that is still being read.
  Status Drain(rd_kafka_queue_t* queue, KafkaOffsets& open, KafkaOffsets& next,
               const Visitor& visit) {
    const auto view = [](const void* bytes, size_t size) -> std::optional<std::string_view> {
      if (bytes == nullptr) return std::nullopt;
      return std::string_view(static_cast<const char*>(bytes), size);
    };
    bool goes_on = true;
    for (int64_t silent_ms = 0; goes_on && !open.empty();) {
      PARKA_TRY(runtime_->CheckStop());
      const KafkaPtr<rd_kafka_message_t> message(KAFKA(consume_queue)(queue, 100),
                                                 KAFKA(message_destroy));
      silent_ms = message ? 0 : silent_ms + 100;
      if (silent_ms > timeout_ms_) return Failure("no message came in time");
      const auto end = message ? open.find(message->partition) : open.end();
      if (end == open.end()) continue;
      // Offsets have gaps, and those of an open transaction come only once it is committed.
      const bool is_last = message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
      if (!is_last && message->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
        return Failure(
            fmt::format("partition {}: {}", end->first, KAFKA(message_errstr)(message.get())));
      }
      if (!is_last && message->offset < end->second) {
        PARKA_ASSIGN(goes_on, visit({message->partition, message->offset,
                                     KAFKA(message_timestamp)(message.get(), nullptr),
                                     view(message->key, message->key_len),
                                     view(message->payload, message->len),
                                     HeaderOf(*message, "__key_schema_id"),
                                     HeaderOf(*message, "__value_schema_id")}));
      }
      int64_t& reached = next[end->first];
      reached = std::clamp(message->offset + (is_last ? 0 : 1), reached, end->second);
      if (is_last || reached == end->second) {
        KAFKA(consume_stop)(topic_.get(), end->first);
        open.erase(end);
      }
    }
    return Status::OK();
  }

  const std::string name_;
  const RuntimePtr runtime_;
  std::string servers_;
  bool reads_headers_ = false;
  bool has_controller_ = false;
  int64_t timeout_ms_ = 30'000;
  std::mutex mutex_;
  std::string last_failure_;
  KafkaPtr<rd_kafka_t> client_{nullptr, KAFKA(destroy)};
  KafkaPtr<rd_kafka_topic_t> topic_{nullptr, KAFKA(topic_destroy)};
};

}  // namespace

Result<std::shared_ptr<KafkaClient>> KafkaClient::Open(const std::string& topic, StringMap settings,
                                                       const RuntimePtr& runtime) {
  PARKA_TRY(KafkaLibrary().status());
  auto client = std::make_shared<RdKafkaClient>(topic, runtime);
  PARKA_TRY(client->Connect(std::move(settings)));
  return client;
}

}  // namespace parka
