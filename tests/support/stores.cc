#include "support/stores.h"

#include <arrow/filesystem/azurefs.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "base/host.h"
#include "base/text.h"
#include "storage/storage.h"
#include "support/check.h"
#include "support/loopback.h"

// The Azure SDK's own transport, with which Arrow makes the container below, leaks a handle for
// each connection. parka has another transport.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __lsan_default_suppressions() { return "leak:curl_share_init"; }

namespace parka::test {
namespace {

void SetVariables(const StringMap& variables, std::initializer_list<const char*> unset = {}) {
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), /*replace=*/1);
  for (const char* name : unset) unsetenv(name);
}

class StoreServer {
 public:
  static StoreServer& Get(const std::string& store) {
    static std::map<std::string, StoreServer> servers;
    return servers.try_emplace(store, store).first->second;
  }

  explicit StoreServer(std::string store) : store_(std::move(store)) {
    // MinIO and fake-gcs-server take a folder that they find for a bucket.
    std::filesystem::create_directories(data() + "/parka");
    SetVariables({{"no_proxy", "127.0.0.1"}});
    // Another process may take the port before the server binds it.
    for (int attempt = 0; attempt < 3; ++attempt) {
      const Listener free = ListenOnLoopback();
      close(free.socket);
      port_ = free.port;
      Start(store_ == "S3" ? Minio() : store_ == "Azure" ? Azurite() : FakeGcs());
      if (WaitUntilReady()) return;
      Stop();
    }
    throw std::runtime_error(fmt::format("the emulator of {} did not start; is it on PATH? {}",
                                         store_, ReadFile(folder_ / "log")));
  }

  ~StoreServer() { Stop(); }

  int port() const { return port_; }
  std::string data() const { return folder_ / "data"; }
  const std::string& bucket() const { return bucket_; }

 private:
  using Command = std::vector<std::string>;

  std::string address() const { return fmt::format("127.0.0.1:{}", port_); }

  Command Minio() {
    bucket_ = "s3://parka";
    SetVariables({{"AWS_ENDPOINT_URL", "http://" + address()},
                  {"AWS_ACCESS_KEY_ID", "parka"},
                  {"AWS_SECRET_ACCESS_KEY", secret_},
                  {"AWS_REGION", "us-east-1"},
                  {"AWS_EC2_METADATA_DISABLED", "true"},
                  {"AWS_CONFIG_FILE", folder_ / "absent"},
                  {"AWS_SHARED_CREDENTIALS_FILE", folder_ / "absent"},
                  {"MINIO_ROOT_USER", "parka"},
                  {"MINIO_ROOT_PASSWORD", secret_},
                  {"MINIO_BROWSER", "off"},
                  {"MINIO_UPDATE", "off"},
                  {"MINIO_DRIVE_SYNC", "off"}},
                 {"AWS_ENDPOINT_URL_S3", "AWS_SESSION_TOKEN", "AWS_PROFILE", "AWS_MAX_ATTEMPTS"});
    return {"minio",   "server",      "--quiet",         "--address",
            address(), "--certs-dir", folder_ / "certs", data()};
  }

  Command Azurite() {
    bucket_ = "abfss://parka@test.dfs.core.windows.net";
    SetVariables({{"AZURE_STORAGE_SERVICE_ENDPOINT", fmt::format("http://{}/test", address())},
                  {"AZURE_STORAGE_ACCOUNT", "test"},
                  {"AZURE_STORAGE_KEY", secret_},
                  {"AZURITE_ACCOUNTS", "test:" + secret_}},
                 {"AZURE_STORAGE_CONNECTION_STRING", "AZURE_STORAGE_SAS_TOKEN"});
    return SplitList(fmt::format("azurite-blob --blobHost 127.0.0.1 --blobPort {} --silent "
                                 "--disableTelemetry --inMemoryPersistence --skipApiVersionCheck",
                                 port_),
                     ' ');
  }

  Command FakeGcs() {
    bucket_ = "gs://parka";
    SetVariables({{"STORAGE_EMULATOR_HOST", address()}});
    return {
        "fake-gcs-server", "-scheme=http",     "-host=127.0.0.1", fmt::format("-port={}", port_),
        "-backend=memory", "-log-level=error", "-data=" + data()};
  }

  void CreateContainer() const {
    arrow::fs::AzureOptions options;
    options.account_name = "test";
    options.blob_storage_authority = options.dfs_storage_authority = address();
    options.blob_storage_scheme = options.dfs_storage_scheme = "http";
    Must(options.ConfigureAccountKeyCredential(secret_));
    Must(Must(arrow::fs::AzureFileSystem::Make(options))->CreateDir("parka", false));
  }

  void Start(Command command) {
    std::vector<char*> words;
    words.reserve(command.size() + 1);
    for (std::string& word : command) words.push_back(word.data());
    words.push_back(nullptr);
    const std::string log = folder_ / "log";
    const bool on_main_thread = gettid() == getpid();
    server_ = fork();
    if (server_ < 0) throw std::runtime_error("cannot fork");
    if (server_ > 0) return;
    // Covers a test that crashes. The signal comes when the forking thread ends.
    if (on_main_thread) prctl(PR_SET_PDEATHSIG, SIGKILL);
    const int output = open(log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    execvp(words[0], words.data());
    _exit(127);
  }

  bool WaitUntilReady() {
    const auto host = SystemHost();
    for (const int64_t deadline = host->NowMs() + 60'000; host->NowMs() < deadline;) {
      if (waitpid(server_, nullptr, WNOHANG) != 0) {
        server_ = 0;
        return false;
      }
      if (const int connection = ConnectToLoopback(port_); connection >= 0) {
        close(connection);
        if (store_ == "Azure") CreateContainer();
        if (Must(OpenStorage(bucket_))->Put("ready", "", Durability::kUnsynced).ok()) return true;
      }
      host->SleepMs(20);
    }
    return false;
  }

  void Stop() {
    if (server_ <= 0) return;
    kill(server_, SIGKILL);
    waitpid(server_, nullptr, 0);
    server_ = 0;
  }

  const std::string store_;
  /// Also valid as Base64.
  const std::string secret_ = fmt::format("{:016x}", SystemHost()->Random());
  TempFolder folder_;
  std::string bucket_;
  int port_ = 0;
  pid_t server_ = 0;
};

}  // namespace

std::vector<std::string> Stores() {
  if (EnvironmentText("PARKA_LONG").empty()) return {"S3", "Azure"};
  return {"S3", "Azure", "GCS"};
}

std::string FreshUri(const std::string& store) {
  static std::atomic<int> count = 0;
  return fmt::format("{}/{}/table", StoreServer::Get(store).bucket(), ++count);
}

int PortOf(const std::string& store) { return StoreServer::Get(store).port(); }

int UnfinishedUploads() {
  // MinIO keeps each in multipart/<hash of the key>/<upload id>/.
  const std::string uploads = StoreServer::Get("S3").data() + "/.minio.sys/multipart";
  int count = 0;
  for (const auto& key : std::filesystem::directory_iterator(uploads)) {
    count += static_cast<int>(std::distance(std::filesystem::directory_iterator(key), {}));
  }
  return count;
}

}  // namespace parka::test
