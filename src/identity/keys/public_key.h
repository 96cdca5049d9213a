#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

// NOLINTNEXTLINE(readability-identifier-naming): OpenSSL's name
struct evp_pkey_st;

// An identity provider's keys, and OpenSSL's check of what they signed.
namespace fanlight::identity {

enum class KeyAlgorithm : char { rs256, es256, eddsa };

// The algorithm that a token's or a key's `alg` names, or nothing if it is not one of these.
[[nodiscard]] std::optional<KeyAlgorithm> key_algorithm(std::string_view name);

// Any thread may use it.
struct PublicKey {
  std::string id;  // its kid; empty if it has none
  KeyAlgorithm algorithm;
  std::shared_ptr<evp_pkey_st> material;

  // `signature` is the token's signature, decoded from base64url.
  [[nodiscard]] bool has_signed(std::string_view bytes, std::string_view signature) const;
};

using PublicKeys = std::vector<PublicKey>;

// Reads a JWK set or one JWK. Keys for other algorithms or uses are skipped, and it fails if no key is left.
[[nodiscard]] Result<PublicKeys> read_json_keys(std::string_view text);

// Reads a file that holds what read_json_keys() takes, or public keys and certificates in PEM. An empty path
// gives no keys.
[[nodiscard]] Result<PublicKeys> read_key_file(const std::filesystem::path& path);

}  // namespace fanlight::identity
