#pragma once

#include <string>
#include <vector>

namespace parka::test {

/// "S3" and "Azure", and with PARKA_LONG "GCS", whose emulator takes long to build.
std::vector<std::string> Stores();

/// A URI in `store` that nothing has used. The first call starts its emulator from PATH, on
/// loopback, and points this process and its children at it. It ends with the process.
std::string FreshUri(const std::string& store);

/// The port of that server on 127.0.0.1.
int PortOf(const std::string& store);

/// How many of MinIO's multipart uploads are neither completed nor aborted.
int UnfinishedUploads();

}  // namespace parka::test
