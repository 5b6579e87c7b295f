// aes_encrypt and aes_decrypt. A ciphertext starts with its initial vector, and in GCM ends with
// its tag.

#include <openssl/evp.h>
#include <openssl/rand.h>

#include <array>
#include <memory>

#include "base/text.h"
#include "sql/engine/scalar_function.h"

namespace parka::sql {
namespace {

constexpr int kAesBlockBytes = 16;

uint8_t* BytesIn(std::string& text) { return reinterpret_cast<uint8_t*>(text.data()); }

// Every call takes the input, the key, the mode, the padding and the authenticated data.
struct AesCall {
  explicit AesCall(const RowCall& call)
      : input(call.Text(0)), key(call.Text(1)), mode(ToUpper(call.Text(2))), data(call.Text(4)) {
    const std::string padding = ToUpper(call.Text(3));
    if (key.size() != 16 && key.size() != 24 && key.size() != 32) {
      fault = fmt::format("an AES key has 16, 24 or 32 bytes, not {}", key.size());
    } else if ((mode != "GCM" && mode != "CBC" && mode != "ECB") ||
               (padding != "DEFAULT" && padding != (mode == "GCM" ? "NONE" : "PKCS"))) {
      fault = "AES takes GCM with the padding NONE, or CBC or ECB with PKCS";
    } else if (!data.empty() && mode != "GCM") {
      fault = "only GCM takes authenticated data";
    }
  }

  size_t vector_size() const { return mode == "GCM" ? 12 : mode == "CBC" ? kAesBlockBytes : 0; }

  /// Encrypting in GCM fills `tag`, and decrypting checks it.
  std::optional<std::string> Run(bool encrypts, std::string vector, std::string& tag) {
    const std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> owner(EVP_CIPHER_CTX_new(),
                                                                           EVP_CIPHER_CTX_free);
    EVP_CIPHER_CTX* context = owner.get();
    const EVP_CIPHER* cipher =
        EVP_get_cipherbyname(fmt::format("aes-{}-{}", key.size() * 8, ToLower(mode)).c_str());
    const auto pass_tag = [&](int how) {
      return tag.empty() || EVP_CIPHER_CTX_ctrl(context, how, kAesBlockBytes, tag.data()) == 1;
    };
    std::string output(input.size() + kAesBlockBytes, '\0');
    int size = 0;
    int last = 0;
    const bool has_worked =
        context != nullptr && input.size() < INT32_MAX - kAesBlockBytes &&
        EVP_CipherInit_ex(context, cipher, nullptr, BytesIn(key), BytesIn(vector),
                          encrypts ? 1 : 0) == 1 &&
        (data.empty() || EVP_CipherUpdate(context, nullptr, &size, BytesIn(data),
                                          static_cast<int>(data.size())) == 1) &&
        EVP_CipherUpdate(context, BytesIn(output), &size, BytesIn(input),
                         static_cast<int>(input.size())) == 1 &&
        (encrypts || pass_tag(EVP_CTRL_GCM_SET_TAG)) &&
        EVP_CipherFinal_ex(context, BytesIn(output) + size, &last) == 1 &&
        (!encrypts || pass_tag(EVP_CTRL_GCM_GET_TAG));
    return has_worked ? std::optional(output.substr(0, size + last)) : std::nullopt;
  }

  std::string input, key, mode, data;
  std::string fault;
};

// Also takes the initial vector, and a random text that makes DuckDB call it for every row.
void AesEncrypt(RowCall& call) {
  AesCall aes(call);
  if (!aes.fault.empty()) FailQuery("{}", aes.fault);
  std::string vector(call.Text(5));
  if (vector.empty() && aes.vector_size() > 0) {
    vector.resize(aes.vector_size());
    if (RAND_bytes(BytesIn(vector), static_cast<int>(vector.size())) != 1)
      FailQuery("OpenSSL has no random bytes");
  }
  if (vector.size() != aes.vector_size())
    FailQuery("the initial vector of {} has {} bytes", aes.mode, aes.vector_size());
  std::string tag(aes.mode == "GCM" ? kAesBlockBytes : 0, '\0');
  const auto output = aes.Run(/*encrypts=*/true, vector, tag);
  if (!output) FailQuery("OpenSSL cannot encrypt with AES");
  call.Give(vector + *output + tag);
}

// Also takes whether a failure gives null.
void AesDecrypt(RowCall& call) {
  AesCall aes(call);
  const size_t tag_size = aes.mode == "GCM" ? kAesBlockBytes : 0;
  std::optional<std::string> output;
  if (aes.fault.empty() && aes.input.size() >= aes.vector_size() + tag_size) {
    const std::string vector = aes.input.substr(0, aes.vector_size());
    std::string tag = aes.input.substr(aes.input.size() - tag_size);
    aes.input = aes.input.substr(vector.size(), aes.input.size() - vector.size() - tag_size);
    // Java asks for no padding where there is no block.
    output = aes.input.empty() && tag.empty() ? "" : aes.Run(/*encrypts=*/false, vector, tag);
  }
  if (!output && !call.At<bool>(5))
    FailQuery("{}", aes.fault.empty() ? "the key does not decrypt this value" : aes.fault);
  call.Give(output);
}

constexpr auto kAesFunctions = std::to_array<ScalarFunction>({
    {"aes_encrypt", "xxssxxs", 'x', AesEncrypt},
    {"aes_decrypt", "xxssxb", 'x', AesDecrypt},
});

}  // namespace

std::span<const ScalarFunction> AesFunctions() { return kAesFunctions; }

}  // namespace parka::sql
