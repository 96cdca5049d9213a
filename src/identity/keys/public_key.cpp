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
#include <openssl/rsa.h>

#include "base/crypto.h"
#include "base/json/json.h"
#include "base/saved_text.h"
#include "base/text.h"

namespace fanlight::identity {
namespace {

using Scheme = KeyAlgorithm::Scheme;

constexpr std::string_view usable_keys =
    "RSA of 2048 bits or more, P-256, P-384, P-521, secp256k1, Ed25519 or Ed448";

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

bool fits_key(const KeyAlgorithm& algorithm, const EVP_PKEY* key) {
  const auto is_a = [key](const char* type) { return EVP_PKEY_is_a(key, type) == 1; };
  if (algorithm.scheme == Scheme::eddsa)
    return algorithm.curve != nullptr ? is_a(algorithm.curve) : is_a("ED25519") || is_a("ED448");
  if (algorithm.scheme == Scheme::ecdsa) {
    std::array<char, 32> curve{};
    EVP_PKEY_get_group_name(key, curve.data(), curve.size(), nullptr);
    return std::string_view{curve.data()} == algorithm.curve;
  }
  return (is_a("RSA") || (algorithm.scheme == Scheme::rsa_pss && is_a("RSA-PSS"))) &&
         EVP_PKEY_get_bits(key) >= 2048;
}

std::vector<const KeyAlgorithm*> algorithms_of(const EVP_PKEY* key) {
  std::vector<const KeyAlgorithm*> fitting;
  for (const KeyAlgorithm& algorithm : key_algorithms) {
    if (key != nullptr && fits_key(algorithm, key)) fitting.push_back(&algorithm);
  }
  return fitting;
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
  const auto* on_curve = std::ranges::find_if(key_algorithms, [jwk](const KeyAlgorithm& each) {
    return each.curve != nullptr && jwk["crv"].equals(each.jwk_curve) &&
           jwk["kty"].equals(each.scheme == Scheme::ecdsa ? "EC" : "OKP");
  });
  if (on_curve == key_algorithms.end()) return nullptr;
  if (on_curve->scheme == Scheme::eddsa) {
    const std::string point = bytes_of("x");
    return KeyMaterial{
        EVP_PKEY_new_raw_public_key_ex(nullptr, on_curve->curve, nullptr, octets(point), point.size())};
  }
  // Some providers leave out a coordinate's leading zeros.
  const auto in_full = [size = on_curve->number_size](const std::string& number) {
    return std::string(size - std::min(size, number.size()), '\0') + number;
  };
  const std::string point = '\x04' + in_full(bytes_of("x")) + in_full(bytes_of("y"));
  OSSL_PARAM_BLD_push_utf8_string(builder.get(), OSSL_PKEY_PARAM_GROUP_NAME, on_curve->curve, 0);
  OSSL_PARAM_BLD_push_octet_string(builder.get(), OSSL_PKEY_PARAM_PUB_KEY, point.data(), point.size());
  return key_from_parameters("EC", builder.get());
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
  auto algorithms = algorithms_of(material.get());
  if (const auto name = jwk["alg"].as_string()) {
    const KeyAlgorithm* named = key_algorithm(*name);
    if (std::ranges::count(algorithms, named) == 0) return;
    // "EdDSA" and the curve's own name are two names for one algorithm.
    if (named->scheme != Scheme::eddsa) algorithms = {named};
  }
  if (!algorithms.empty())
    keys.push_back({jwk["kid"].as_string().value_or(""), std::move(algorithms), std::move(material)});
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
    auto algorithms = algorithms_of(material.get());
    if (algorithms.empty())
      return fail(fmt::format("its key number {} is not {}", keys.size() + 1, usable_keys));
    keys.push_back({"", std::move(algorithms), std::move(material)});
  }
  if (keys.empty()) return fail("it holds neither PEM nor a JWK");
  return keys;
}

// A token has the two numbers side by side, and OpenSSL wants them in DER.
std::string ecdsa_der(std::string_view signature, size_t number_size) {
  if (signature.size() != 2 * number_size) return "";
  const OpenSsl<ECDSA_SIG, ECDSA_SIG_free> pair{ECDSA_SIG_new()};
  ECDSA_SIG_set0(pair.get(), big_number(signature.substr(0, number_size)).release(),
                 big_number(signature.substr(number_size)).release());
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

bool PublicKey::has_signed(const KeyAlgorithm& algorithm, std::string_view bytes,
                           std::string_view signature) const {
  const ErrorQueueSweeper sweeper;
  const std::string encoded = algorithm.scheme == Scheme::ecdsa ? ecdsa_der(signature, algorithm.number_size)
                                                                : std::string{signature};
  const OpenSsl<EVP_MD_CTX, EVP_MD_CTX_free> context{EVP_MD_CTX_new()};
  EVP_PKEY_CTX* options = nullptr;
  if (EVP_DigestVerifyInit_ex(context.get(), &options, algorithm.digest, nullptr, nullptr, material.get(),
                              nullptr) != 1)
    return false;
  if (algorithm.scheme == Scheme::rsa_pss &&
      (EVP_PKEY_CTX_set_rsa_padding(options, RSA_PKCS1_PSS_PADDING) != 1 ||
       EVP_PKEY_CTX_set_rsa_pss_saltlen(options, RSA_PSS_SALTLEN_DIGEST) != 1))
    return false;
  return EVP_DigestVerify(context.get(), octets(encoded), encoded.size(), octets(bytes), bytes.size()) == 1;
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
