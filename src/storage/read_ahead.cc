#include "storage/read_ahead.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <functional>
#include <future>
#include <mutex>

#include "storage/background.h"

namespace parka {
namespace {

// Unlike a thread's id, it is never used again, not even in a forked child.
int64_t ThreadNumber() {
  static std::atomic<int64_t> threads = 0;
  static thread_local const int64_t number = ++threads;
  return number;
}

bool IsAtOrBelow(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
}

}  // namespace

struct ReadAhead::Request {
  int64_t thread = 0;
  std::string uri;
  /// One of the two is valid.
  std::shared_future<Result<VersionedFile>> file;
  std::shared_future<Result<std::vector<FileInfo>>> folder;
};

// The requests whose answers still count.
class ReadAhead::Registry {
 public:
  static Registry& Get() {
    static auto* const registry = new Registry;  // Outlives locks that end during exit.
    return *registry;
  }

  void Add(const std::shared_ptr<Request>& request) {
    const std::scoped_lock guard(mutex_);
    requests_.push_back(request);
  }

  void Remove(const std::function<bool(const Request&)>& matches) {
    const std::scoped_lock guard(mutex_);
    std::erase_if(requests_, [&](const auto& request) { return matches(*request); });
  }

  template <typename Future>
  std::shared_ptr<Request> Find(const std::string& uri, Future Request::* answer) {
    const std::scoped_lock guard(mutex_);
    const auto found = std::ranges::find_if(requests_, [&](const auto& request) {
      return request->thread == ThreadNumber() && request->uri == uri && (*request.*answer).valid();
    });
    return found == requests_.end() ? nullptr : *found;
  }

  template <typename T>
  std::optional<T> Answer(const std::string& uri, std::shared_future<T> Request::* answer) {
    const auto request = Find(uri, answer);
    // Where no thread could be started, the request would be made from here, and find itself.
    if (!request ||
        (*request.*answer).wait_for(std::chrono::seconds(0)) == std::future_status::deferred) {
      return std::nullopt;
    }
    const T& result = (*request.*answer).get();
    if (!result.ok()) Remove([&](const Request& other) { return &other == request.get(); });
    return result;
  }

 private:
  std::mutex mutex_;
  std::vector<std::shared_ptr<Request>> requests_;
};

ReadAhead::ReadAhead(const StoragePtr& storage, const std::vector<std::string>& files,
                     const std::vector<std::string>& folders) {
  if (!storage->traits().has_slow_requests) return;
  Registry& registry = Registry::Get();
  // A request is entered before it is sent, so that no change can fall between the two.
  const auto enter = [&](const std::string& path, auto answer, auto send) {
    if (registry.Find(storage->PathOf(path), answer)) return;
    std::promise<void> entered;
    const auto request = std::make_shared<Request>(ThreadNumber(), storage->PathOf(path));
    *request.*answer = InBackground([storage, path, send, start = entered.get_future()] {
      start.wait();
      return (*storage.*send)(path);
    });
    registry.Add(requests_.emplace_back(request));
    entered.set_value();
  };
  for (const std::string& path : files) enter(path, &Request::file, &Storage::Read);
  for (const std::string& path : folders) enter(path, &Request::folder, &Storage::List);
}

ReadAhead::~ReadAhead() {
  for (const auto& own : requests_) {
    Registry::Get().Remove([&](const Request& request) { return &request == own.get(); });
  }
}

void ReadAhead::Discard() {
  Registry::Get().Remove([](const Request& request) { return request.thread == ThreadNumber(); });
}

std::optional<Result<VersionedFile>> ReadAhead::FileAt(const std::string& uri) {
  return Registry::Get().Answer(uri, &Request::file);
}

std::optional<Result<std::vector<FileInfo>>> ReadAhead::FolderAt(const std::string& uri) {
  return Registry::Get().Answer(uri, &Request::folder);
}

void ReadAhead::NoteChange(const std::string& uri) {
  Registry::Get().Remove([&](const Request& request) {
    return IsAtOrBelow(uri, request.uri) || IsAtOrBelow(request.uri, uri);
  });
}

}  // namespace parka
