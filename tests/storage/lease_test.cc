#include <csignal>
#include <future>

#include "storage/heartbeat.h"
#include "storage/places.h"
#include "storage/table_lock.h"
#include "support/fake_host.h"
#include "support/faulty_storage.h"

namespace parka::test {
namespace {

constexpr int64_t kLeaseMs = 300'000;
constexpr const char* kStorageLock = ".hoodie/.locks/table_lock.json";
constexpr const char* kInstant = "20260102030405678";
constexpr const char* kHeartbeatFile = ".hoodie/.heartbeat/20260102030405678";

using LockResult = Result<std::unique_ptr<TableLock>>;

// Settings are named without their "hoodie.write.lock.".
LockResult Lock(const StoragePtr& storage, const std::shared_ptr<Host>& host,
                const StringMap& settings = {}) {
  StringMap full;
  for (const auto& [name, value] : settings) full["hoodie.write.lock." + name] = value;
  return AcquireTableLock(storage, full, host, {});
}

LockResult LockAtOnce(const StoragePtr& storage, const std::shared_ptr<Host>& host,
                      StringMap settings = {}) {
  settings["wait_time_ms"] = "0";
  return Lock(storage, host, settings);
}

// Loses updates unless the lock excludes.
void CountUnderLock(const std::string& uri, int times) {
  const StoragePtr storage = Must(OpenStorage(uri));
  for (int i = 0; i < times; ++i) {
    const auto lock = Must(Lock(storage, SystemHost()));
    const int count = std::stoi(Must(storage->Read("count")).content);
    Must(lock->Confirm());
    Must(storage->Put("count", std::to_string(count + 1), Durability::kUnsynced));
  }
}

class LeaseTest : public InEachPlace {
 protected:
  const std::shared_ptr<FakeHost> host_ = std::make_shared<FakeHost>();
  const std::shared_ptr<FaultyStorage> faulty_ = std::make_shared<FaultyStorage>(storage_);
};

class Locks : public LeaseTest {
 protected:
  void DieHoldingTheLock() {
    const auto crashing = std::make_shared<FaultyStorage>(storage_);
    const auto lock = Must(Lock(crashing, host_));
    crashing->Crash();
    host_->Kill();
  }
};
PARKA_IN(Locks, Places());

TEST_P(Locks, ExcludeUntilDroppedAndCostNoSleep) {
  auto lock = Must(Lock(storage_, host_));
  EXPECT_TRUE(
      Must(storage_->Stat(storage_->traits().is_file_system ? ".hoodie/lock" : kStorageLock)));
  for (const auto& rival : {host_, host_->NewProcess(), host_->NewMachine()}) {
    EXPECT_TRUE(Fails(LockAtOnce(storage_, rival), ErrorKind::kConflict, {uri_, "held by"}));
  }
  Must(lock->Confirm());
  lock.reset();
  Must(LockAtOnce(storage_, host_->NewMachine()));
  EXPECT_EQ(host_->slept_ms(), 0);
}

TEST_P(Locks, TheWaitIsBoundedAndCanBeStopped) {
  const auto lock = Must(Lock(storage_, host_));
  EXPECT_TRUE(Fails(Lock(storage_, host_, {{"wait_time_ms", "10"}, {"client.num_retries", "2"}}),
                    ErrorKind::kConflict, {"waited 30 ms"}));
  EXPECT_EQ(host_->slept_ms(), 30);
  arrow::StopSource stop;
  faulty_->Before(2, [&] { stop.RequestStop(); });
  EXPECT_TRUE(Fails(AcquireTableLock(faulty_, {}, host_, stop.token()), ErrorKind::kCancelled));
}

TEST_P(Locks, ADeadHolderBlocksOtherMachinesUntilItsLeaseEnds) {
  DieHoldingTheLock();
  const auto remote = host_->NewMachine();
  host_->AdvanceMs(kLeaseMs);
  Must(Lock(storage_, remote));
  EXPECT_THAT(remote->slept_ms(), testing::AllOf(testing::Gt(500), testing::Lt(1000)));
}

TEST_P(Locks, AHolderLearnsOfItsLossAndSparesTheNextLock) {
  auto stalled = Must(Lock(storage_, host_));
  host_->AdvanceMs(kLeaseMs + 501);
  const auto next = Must(LockAtOnce(storage_, host_->NewProcess()));
  EXPECT_TRUE(Fails(stalled->Confirm(), ErrorKind::kConflict, {"lost", uri_}));
  stalled.reset();
  Must(next->Confirm());
}

TEST_P(Locks, ConfirmExtendsALeaseThatNobodyTook) {
  const auto lock = Must(Lock(storage_, host_));
  host_->AdvanceMs(2 * kLeaseMs);
  Must(lock->Confirm());
  host_->AdvanceMs(kLeaseMs);
  EXPECT_TRUE(Fails(LockAtOnce(storage_, host_->NewMachine()), ErrorKind::kConflict));
}

TEST_P(Locks, WhoeverKnowsHowItLeftOneStillGivesWayToALaterHolder) {
  const std::string left_at = Must(Lock(storage_, host_))->Release();
  const auto again = [&] {
    return AcquireTableLock(storage_, {{"hoodie.write.lock.wait_time_ms", "0"}}, host_, {},
                            left_at);
  };
  auto rival = Must(Lock(storage_, host_->NewMachine()));
  EXPECT_TRUE(Fails(again(), ErrorKind::kConflict, {"held by"}));
  Must(rival->Confirm());
  rival.reset();
  Must(Must(again())->Confirm());
}

TEST_P(Locks, OnlyOneOfTwoTakesOverFromADeadHolder) {
  DieHoldingTheLock();
  std::unique_ptr<TableLock> winner;
  faulty_->Before(FaultyStorage::Call("PutIfMatch"),
                  [&] { winner = Must(LockAtOnce(storage_, host_->NewProcess())); });
  EXPECT_TRUE(Fails(LockAtOnce(faulty_, host_->NewProcess()), ErrorKind::kConflict));
  ASSERT_TRUE(winner);
  Must(winner->Confirm());
}

TEST_P(Locks, NoStorageFaultLeavesThemStuckOrShared) {
  for (const Fault fault : {Fault::kFailBefore, Fault::kFailAfter, Fault::kCrash}) {
    for (int call = 0;; ++call) {
      SCOPED_TRACE(fmt::format("fault {} at call {}", static_cast<int>(fault), call));
      const auto faulty = std::make_shared<FaultyStorage>(storage_);
      faulty->FailAt(call, fault);
      if (const auto lock = LockAtOnce(faulty, host_); lock.ok()) {
        EXPECT_TRUE((*lock)->Confirm().ok() || fault == Fault::kCrash);
        EXPECT_FALSE(LockAtOnce(storage_, host_).ok());
      } else {
        EXPECT_TRUE(Fails(lock, ErrorKind::kIo, {"injected"}));
      }
      // After an outage, only the holder's process knows that the lock was dropped.
      Must(LockAtOnce(storage_, fault == Fault::kCrash ? host_ : host_->NewMachine()));
      if (!faulty->fired()) {
        EXPECT_EQ(call, 4) << "read, take, confirm, release";
        break;
      }
    }
  }
}

TEST_P(Locks, ExcludeRacingThreads) {
  const int each = storage_->traits().is_file_system ? 100 : 3;
  Must(storage_->Put("count", "0", kSynced));
  OnThreads(8, [&](int) { CountUnderLock(uri_, each); });
  EXPECT_EQ(Must(storage_->Read("count")).content, std::to_string(8 * each));
}

TEST_P(Locks, ExcludeRacingProcessesWhileHoldersAreKilled) {
  const int each = storage_->traits().is_file_system ? 100 : 3;
  Must(storage_->Put("count", "0", kSynced));
  std::vector<pid_t> children(8);
  for (pid_t& child : children) {
    child = InChild([&] {
      CountUnderLock(uri_, each);
      const auto lock = Must(Lock(storage_, SystemHost()));
      raise(SIGKILL);
    });
  }
  for (const pid_t child : children) EXPECT_EQ(WaitFor(child), -SIGKILL);
  EXPECT_EQ(Must(storage_->Read("count")).content, std::to_string(8 * each));
  Must(LockAtOnce(storage_, SystemHost()));
}

class HudiLocks : public testing::Test {
 protected:
  TempFolder folder_;
  const StoragePtr storage_ = Must(OpenStorage(folder_ / "table"));
  const std::shared_ptr<FakeHost> host_ = std::make_shared<FakeHost>();
  const StringMap storage_based_ = {
      {"provider", "org.apache.hudi.client.transaction.lock.StorageBasedLockProvider"}};
};

TEST_F(HudiLocks, AFileSystemLockIsBrokenOnlyWhenExpiryIsSet) {
  Must(storage_->Put(".hoodie/lock", R"({"lockCreateTime":"2026","lockThreadName":"main"})",
                     kSynced));
  host_->AdvanceMs(30 * 60'000);
  EXPECT_TRUE(Fails(LockAtOnce(storage_, host_), ErrorKind::kConflict, {"filesystem.expire"}));
  EXPECT_FALSE(LockAtOnce(storage_, host_, {{"filesystem.expire", "40"}}).ok());
  Must(LockAtOnce(storage_, host_, {{"filesystem.expire", "20"}}));
  EXPECT_FALSE(Must(storage_->Stat(".hoodie/lock")));
}

TEST_F(HudiLocks, ABlankLockLastsOneLease) {
  Must(storage_->Put(".hoodie/lock", "", kSynced));
  EXPECT_TRUE(Fails(LockAtOnce(storage_, host_), ErrorKind::kConflict));
  host_->AdvanceMs(2 * kLeaseMs);
  Must(LockAtOnce(storage_, host_));
}

TEST_F(HudiLocks, ConfirmSeesHudiDeleteOrOverwriteTheFile) {
  const std::string path = storage_->PathOf(".hoodie/lock");
  auto lock = Must(Lock(storage_, host_));
  std::filesystem::remove(path);
  EXPECT_TRUE(Fails(lock->Confirm(), ErrorKind::kConflict, {"deleted"}));
  lock = Must(Lock(storage_, host_));
  WriteFile(path, "Hudi's");
  EXPECT_TRUE(Fails(lock->Confirm(), ErrorKind::kConflict, {"took"}));
  lock.reset();
  EXPECT_EQ(ReadFile(path), "Hudi's");
}

TEST_F(HudiLocks, TheFileSystemLockCanLiveElsewhere) {
  for (const std::string& place : {storage_->PathOf(".hoodie/.aux"), folder_ / "locks"}) {
    const auto lock = Must(Lock(storage_, host_, {{"filesystem.path", "file://" + place}}));
    EXPECT_TRUE(std::filesystem::exists(place + "/lock"));
  }
}

TEST_F(HudiLocks, WritersThatNameDifferentLocksExcludeEachOther) {
  const StringMap elsewhere = {{"filesystem.path", folder_ / "locks"}};
  for (const StringMap& settings : {storage_based_, elsewhere}) {
    const auto lock = Must(Lock(storage_, host_, settings));
    EXPECT_TRUE(Fails(LockAtOnce(storage_, host_), ErrorKind::kConflict));
  }
}

TEST_F(HudiLocks, TheStorageBasedLockHasHudisContent) {
  const int64_t until = host_->NowMs() + 1000;
  const auto record = [](bool expired, int64_t until) {
    return fmt::format(R"(\{{"expired":{},"owner":"[^"]+","validUntil":{}\}})", expired, until);
  };
  Must(storage_->Put(
      kStorageLock,
      fmt::format(R"({{"expired":false,"validUntil":{},"owner":"u","new":1}})", until), kSynced));
  host_->AdvanceMs(1500);
  EXPECT_TRUE(Fails(LockAtOnce(storage_, host_, storage_based_), ErrorKind::kConflict, {"by u"}));
  host_->AdvanceMs(1);
  auto lock = Must(LockAtOnce(storage_, host_, storage_based_));
  const std::string path = storage_->PathOf(kStorageLock);
  EXPECT_THAT(ReadFile(path), testing::MatchesRegex(record(false, until + 501 + kLeaseMs)));
  host_->AdvanceMs(7);
  lock.reset();
  EXPECT_THAT(ReadFile(path), testing::MatchesRegex(record(true, until + 501 + kLeaseMs)));

  WriteFile(path, R"({"expired":"no"})");
  EXPECT_TRUE(Fails(Lock(storage_, host_, storage_based_), ErrorKind::kCorrupt, {path}));
}

TEST_F(HudiLocks, SettingsThatCannotBeHonouredAreRefused) {
  EXPECT_TRUE(Fails(Lock(storage_, host_, {{"provider", "a.ZookeeperBasedLockProvider"}}),
                    ErrorKind::kUnsupported, {"ZookeeperBasedLockProvider"}));
  EXPECT_TRUE(Fails(Lock(Must(OpenStorage(FreshUri("S3"))), host_,
                         {{"provider", "a.FileSystemBasedLockProvider"}}),
                    ErrorKind::kUnsupported, {"StorageBasedLockProvider"}));
  EXPECT_TRUE(Fails(Lock(storage_, host_, {{"wait_time_ms", "-1"}}), ErrorKind::kInvalid,
                    {"hoodie.write.lock.wait_time_ms"}));
}

class Heartbeats : public LeaseTest {
 protected:
  Result<std::unique_ptr<Heartbeat>> Start(const std::shared_ptr<Host>& host,
                                           HeartbeatPolicy policy = {}) {
    return Heartbeat::Start(faulty_, host, kInstant, policy);
  }

  bool Alive(const std::shared_ptr<Host>& judge, HeartbeatPolicy policy = {}) {
    return Must(IsWriterAlive(*storage_, *judge, kInstant, policy));
  }
};
PARKA_IN(Heartbeats, Places());

TEST_P(Heartbeats, LastUntilDropped) {
  auto heartbeat = Must(Start(host_));
  EXPECT_TRUE(Must(storage_->Stat(kHeartbeatFile)));
  for (int i = 0; i < 2; ++i) {
    host_->AdvanceMs(100'000);
    EXPECT_TRUE(Alive(host_->NewMachine(), {.interval_ms = 1})) << "the writer's policy counts";
    Must(heartbeat->Confirm());
  }
  heartbeat.reset();
  EXPECT_FALSE(Must(storage_->Stat(kHeartbeatFile)));
  EXPECT_FALSE(Alive(host_));
  EXPECT_EQ(faulty_->call_count(), 4);
  EXPECT_EQ(host_->slept_ms(), 0);
}

TEST_P(Heartbeats, ALapseIsFinalAndTheWriterKnowsFirst) {
  const auto heartbeat = Must(Start(host_));
  host_->AdvanceMs(120'000);
  EXPECT_TRUE(Fails(heartbeat->Confirm(), ErrorKind::kConflict, {kInstant, "not renewed"}));
  EXPECT_TRUE(Alive(host_->NewMachine()));
  host_->AdvanceMs(1);
  EXPECT_FALSE(Alive(host_->NewMachine()));
}

TEST_P(Heartbeats, ARenewalThatStallsPastTheDeadlineIsALapse) {
  const auto heartbeat = Must(Start(host_));
  host_->AdvanceMs(100'000);
  faulty_->Before(FaultyStorage::Call("PutIfMatch"), [&] { host_->AdvanceMs(30'000); });
  EXPECT_TRUE(Fails(heartbeat->Confirm(), ErrorKind::kConflict));
  EXPECT_TRUE(Fails(heartbeat->Confirm(), ErrorKind::kConflict));
}

TEST_P(Heartbeats, ADeletedOneIsNotBroughtBack) {
  const auto heartbeat = Must(Start(host_));
  Must(DeleteHeartbeat(*storage_, kInstant));
  EXPECT_TRUE(Fails(heartbeat->Confirm(), ErrorKind::kConflict, {"deleted"}));
  EXPECT_FALSE(Alive(host_));
}

TEST_P(Heartbeats, OnlyADeadWritersInstantCanBeResumed) {
  const auto first = Must(Start(host_));
  EXPECT_TRUE(Fails(Start(host_->NewProcess()), ErrorKind::kConflict, {kInstant}));
  host_->Kill();
  EXPECT_TRUE(Alive(host_->NewMachine()));
  const auto second = Must(Start(host_->NewProcess()));
  EXPECT_TRUE(Fails(first->Confirm(), ErrorKind::kConflict));
  Must(second->Confirm());
}

TEST_P(Heartbeats, AKilledProcessIsDeadAtOnce) {
  const pid_t child = InChild([&] {
    const auto heartbeat = Must(Start(SystemHost()));
    raise(SIGKILL);
  });
  ASSERT_EQ(WaitFor(child), -SIGKILL);
  EXPECT_TRUE(Alive(host_));
  EXPECT_FALSE(Alive(SystemHost()));
}

TEST_P(Heartbeats, HudisAreJudgedByFileTime) {
  Must(storage_->Put(kHeartbeatFile, "", kSynced));
  const int64_t written = Must(storage_->Read(kHeartbeatFile)).modified_ms;
  EXPECT_TRUE(Alive(std::make_shared<FakeHost>(1, written + 120'000)));
  EXPECT_FALSE(Alive(std::make_shared<FakeHost>(1, written + 120'001)));
  EXPECT_TRUE(Fails(Start(host_, {.interval_ms = 0}), ErrorKind::kInvalid, {"interval_in_ms"}));
}

TEST_P(Heartbeats, AreRenewedInTheBackgroundDespiteAFailure) {
  std::promise<void> retried;
  faulty_->FailAt(FaultyStorage::Call("PutIfMatch"), Fault::kFailAfter);
  faulty_->Before(3, [&] { retried.set_value(); });
  const auto heartbeat = Must(Start(host_, {.interval_ms = 2, .tolerable_misses = 1000}));
  host_->AdvanceMs(1500);
  ASSERT_EQ(retried.get_future().wait_for(std::chrono::minutes(1)), std::future_status::ready);
  Must(heartbeat->Confirm());
  host_->AdvanceMs(1500);
  EXPECT_TRUE(Alive(host_));
}

}  // namespace
}  // namespace parka::test
