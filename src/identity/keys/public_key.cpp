#include "identity/keys/public_key.h"

#include <array>
#include <fstream>
#include <sstream>

#include <fmt/core.h>
#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/param_build.h>
#include <openssl/pem.h>

#include "base/crypto.h"
#include "base/json.h"
#include "base/saved_text.h"
#include "base/text.h"

namespace fanlight::identity {
namespace {

constexpr size_t p256_number_size = 32;
constexpr std::string_view usable_keys = "RSA of 2048 bits or more for RS256, P-256 for ES256, or Ed25519";

template <auto Release>
struct OpenSslRelease {
  void operator()(auto* object) const { Release(object); }
};

template <class Object, auto Release>
using OpenSsl = std::unique_ptr<Object, OpenSslRelease<Release>>;

using KeyMaterial = OpenSsl<EVP_PKEY, EVP_PKEY_free>;
using BigNumber = OpenSsl<BIGNUM, BN_free>;

const unsigned char* octets(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

BigNumber big_number(std::string_view bytes) {
  return BigNumber{BN_bin2bn(octets(bytes), static_cast<int>(bytes.size()), nullptr)};
}

// The key alone decides how its signatures are checked.
std::optional<KeyAlgorithm> algorithm_of(const EVP_PKEY* key) {
  if (key == nullptr) return std::nullopt;
  if (EVP_PKEY_is_a(key, "RSA") == 1 && EVP_PKEY_get_bits(key) >= 2048) return KeyAlgorithm::rs256;
  if (EVP_PKEY_is_a(key, "ED25519") == 1) return KeyAlgorithm::eddsa;
  std::array<char, 32> curve{};
  EVP_PKEY_get_group_name(key, curve.data(), curve.size(), nullptr);
  if (std::string_view{curve.data()} == "prime256v1") return KeyAlgorithm::es256;
  return std::nullopt;
}

KeyMaterial key_from_parameters(const char* type, OSSL_PARAM_BLD* builder) {
  const OpenSsl<OSSL_PARAM, OSSL_PARAM_free> parameters{OSSL_PARAM_BLD_to_param(builder)};
  const OpenSsl<EVP_PKEY_CTX, EVP_PKEY_CTX_free> context{EVP_PKEY_CTX_new_from_name(nullptr, type, nullptr)};
  EVP_PKEY* key = nullptr;
  if (EVP_PKEY_fromdata_init(context.get()) == 1)
    EVP_PKEY_fromdata(context.get(), &key, EVP_PKEY_PUBLIC_KEY, parameters.get());
  return KeyMaterial{key};
}

KeyMaterial material_of_jwk(Json jwk) {
  const auto bytes_of = [jwk](std::string_view name) {
    const std::string text = jwk[name].as_string().value_or("");
    // Some providers pad these.
    return from_base64url(std::string_view{text}.substr(0, text.find('='))).value_or("");
  };
  const OpenSsl<OSSL_PARAM_BLD, OSSL_PARAM_BLD_free> builder{OSSL_PARAM_BLD_new()};
  if (jwk["kty"].equals("RSA")) {
    const BigNumber modulus = big_number(bytes_of("n"));
    const BigNumber exponent = big_number(bytes_of("e"));
    // With an exponent of 1, anyone could sign.
    if (BN_num_bits(exponent.get()) < 2) return nullptr;
    OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_N, modulus.get());
    OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_E, exponent.get());
    return key_from_parameters("RSA", builder.get());
  }
  if (jwk["kty"].equals("EC") && jwk["crv"].equals("P-256")) {
    // Some providers leave out a coordinate's leading zeros.
    const auto in_full = [](const std::string& number) {
      return std::string(p256_number_size - std::min(p256_number_size, number.size()), '\0') + number;
    };
    const std::string point = '\x04' + in_full(bytes_of("x")) + in_full(bytes_of("y"));
    OSSL_PARAM_BLD_push_utf8_string(builder.get(), OSSL_PKEY_PARAM_GROUP_NAME, "prime256v1", 0);
    OSSL_PARAM_BLD_push_octet_string(builder.get(), OSSL_PKEY_PARAM_PUB_KEY, point.data(), point.size());
    return key_from_parameters("EC", builder.get());
  }
  if (!jwk["kty"].equals("OKP") || !jwk["crv"].equals("Ed25519")) return nullptr;
  const std::string point = bytes_of("x");
  return KeyMaterial{EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, nullptr, octets(point), point.size())};
}

bool is_for_verifying(Json jwk) {
  if (jwk["use"].has_value() && !jwk["use"].equals("sig")) return false;
  for (const auto& operation : jwk["key_ops"].children()) {
    if (operation.value.equals("verify")) return true;
  }
  return !jwk["key_ops"].has_value();
}

void add_if_usable(PublicKeys& keys, Json jwk) {
  KeyMaterial material = is_for_verifying(jwk) ? material_of_jwk(jwk) : nullptr;
  const auto algorithm = algorithm_of(material.get());
  const auto named = jwk["alg"].as_string();
  if (algorithm && (!named || key_algorithm(*named) == algorithm))
    keys.push_back({jwk["kid"].as_string().value_or(""), *algorithm, std::move(material)});
}

KeyMaterial material_of_pem(std::string_view label, const unsigned char* der, long size) {
  if (label == PEM_STRING_PUBLIC) return KeyMaterial{d2i_PUBKEY(nullptr, &der, size)};
  if (label == PEM_STRING_RSA_PUBLIC) return KeyMaterial{d2i_PublicKey(EVP_PKEY_RSA, nullptr, &der, size)};
  const OpenSsl<X509, X509_free> certificate{d2i_X509(nullptr, &der, size)};
  return KeyMaterial{certificate ? X509_get_pubkey(certificate.get()) : nullptr};
}

Result<PublicKeys> read_pem_keys(std::string_view text) {
  if (text.find("PRIVATE KEY-----") != std::string_view::npos)
    return fail("it holds a private key; give the public one, which `openssl pkey -pubout` prints");
  const OpenSsl<BIO, BIO_free> input{BIO_new_mem_buf(text.data(), static_cast<int>(text.size()))};
  PublicKeys keys;
  char* label = nullptr;
  char* headers = nullptr;
  unsigned char* der = nullptr;
  for (long size = 0; PEM_read_bio(input.get(), &label, &headers, &der, &size) == 1;) {
    KeyMaterial material = material_of_pem(label, der, size);
    OPENSSL_free(label);
    OPENSSL_free(headers);
    OPENSSL_free(der);
    const auto algorithm = algorithm_of(material.get());
    if (!algorithm) return fail(fmt::format("its key number {} is not {}", keys.size() + 1, usable_keys));
    keys.push_back({"", *algorithm, std::move(material)});
  }
  if (keys.empty()) return fail("it holds neither PEM nor a JWK");
  return keys;
}

// A token has the two numbers side by side, and OpenSSL wants them in DER.
std::string ecdsa_der(std::string_view signature) {
  if (signature.size() != 2 * p256_number_size) return "";
  const OpenSsl<ECDSA_SIG, ECDSA_SIG_free> pair{ECDSA_SIG_new()};
  ECDSA_SIG_set0(pair.get(), big_number(signature.substr(0, p256_number_size)).release(),
                 big_number(signature.substr(p256_number_size)).release());
  std::string der(i2d_ECDSA_SIG(pair.get(), nullptr), '\0');
  auto* out = reinterpret_cast<unsigned char*>(der.data());
  i2d_ECDSA_SIG(pair.get(), &out);
  return der;
}

// What OpenSSL leaves in a thread's error queue would be taken for a fault of that thread's next TLS call.
struct ErrorQueueSweeper {
  ~ErrorQueueSweeper() { ERR_clear_error(); }
};

}  // namespace

std::optional<KeyAlgorithm> key_algorithm(std::string_view name) {
  if (name == "RS256") return KeyAlgorithm::rs256;
  if (name == "ES256") return KeyAlgorithm::es256;
  if (name == "EdDSA" || name == "Ed25519") return KeyAlgorithm::eddsa;
  return std::nullopt;
}

bool PublicKey::has_signed(std::string_view bytes, std::string_view signature) const {
  const ErrorQueueSweeper sweeper;
  const std::string encoded =
      algorithm == KeyAlgorithm::es256 ? ecdsa_der(signature) : std::string{signature};
  const OpenSsl<EVP_MD_CTX, EVP_MD_CTX_free> context{EVP_MD_CTX_new()};
  const EVP_MD* digest = algorithm == KeyAlgorithm::eddsa ? nullptr : EVP_sha256();
  return EVP_DigestVerifyInit(context.get(), nullptr, digest, nullptr, material.get()) == 1 &&
         EVP_DigestVerify(context.get(), octets(encoded), encoded.size(), octets(bytes), bytes.size()) == 1;
}

Result<PublicKeys> read_json_keys(std::string_view text) {
  const ErrorQueueSweeper sweeper;
  const auto json = parse_saved_json(text);
  if (!json) return fail("it is not JSON: " + json.error());
  if ((*json)["jwks_uri"].exists()) return fail("it is a discovery document; the keys are at its jwks_uri");
  PublicKeys keys;
  add_if_usable(keys, *json);
  for (const auto& jwk : (*json)["keys"].children()) add_if_usable(keys, jwk.value);
  if (keys.empty()) return fail(fmt::format("it has no signing key that is {}", usable_keys));
  return keys;
}

Result<PublicKeys> read_key_file(const std::filesystem::path& path) {
  if (path.empty()) return PublicKeys{};
  const auto blame_file = [&path](const std::string& cause) {
    return fmt::format("auth.key_file: cannot use {}: {}", escape_controls(path.string()), cause);
  };
  const std::ifstream file{path, std::ios::binary};
  if (!file) return fail(blame_file(std::generic_category().message(errno)));
  std::ostringstream content;
  content << file.rdbuf();
  const std::string text{without_byte_order_mark(content.view())};
  const ErrorQueueSweeper sweeper;
  return (trim(text).starts_with('{') ? read_json_keys(text) : read_pem_keys(text)).map_error(blame_file);
}

}  // namespace fanlight::identity
