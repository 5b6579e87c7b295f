// What differs between kinds of storage. Code outside this folder asks these questions, and never
// looks at a URI's scheme.

#pragma once

#include <string_view>

namespace parka {

struct StorageTraits {
  /// How Hudi's plans begin the URI of a file.
  std::string_view stored_prefix;
  /// Hudi may also spell that in another scheme, and takes only the spelling of its own base path.
  bool has_two_schemes = false;
  /// The operating system knows the paths. So there are links, inodes and empty folders, a folder
  /// can be renamed, and other libraries can open the files.
  bool is_file_system = false;
  /// A file shows while it is written, and may grow or be rewritten under a reader. An object
  /// appears whole, and its version stands for its content.
  bool changes_in_place = false;
  /// Each call is a round trip, so a few large ones beat many small ones.
  bool has_slow_requests = false;
  /// A write that has failed may still be on its way.
  bool may_land_late = false;
  /// All writers are taken to run on this machine, and so to read one clock.
  bool has_one_clock = false;
  /// Hudi's FileSystemBasedLockProvider, which only creates a file, keeps writers apart.
  bool has_safe_lock_files = false;
};

inline constexpr StorageTraits kDiskTraits = {.stored_prefix = "file:",
                                              .is_file_system = true,
                                              .changes_in_place = true,
                                              .has_one_clock = true,
                                              .has_safe_lock_files = true};

inline constexpr StorageTraits kS3Traits = {.stored_prefix = "s3a://",
                                            .has_two_schemes = true,
                                            .has_slow_requests = true,
                                            .may_land_late = true};

}  // namespace parka
