// The type of secret that DuckDB's `httpfs` defines, for tests that cannot install that extension.
#include "duckdb/main/extension/extension_loader.hpp"
#include "duckdb/main/secret/secret.hpp"

using namespace duckdb;

static unique_ptr<BaseSecret> Create(ClientContext &, CreateSecretInput &input) {
	auto scope = input.scope.empty() ? vector<string> {"s3://", "s3n://", "s3a://"} : input.scope;
	auto secret = make_uniq<KeyValueSecret>(scope, input.type, input.provider, input.name);
	for (auto &[name, value] : input.options) {
		secret->secret_map[Identifier(name)] = value;
	}
	secret->redact_keys = {"secret", "session_token"};
	return std::move(secret);
}

extern "C" {

DUCKDB_CPP_EXTENSION_ENTRY(s3_secrets, loader) {
	loader.RegisterSecretType({"s3", KeyValueSecret::Deserialize<KeyValueSecret>, "config", "httpfs"});
	CreateSecretFunction function {"s3", "config", Create, {}};
	for (auto name : {"key_id", "secret", "session_token", "region", "endpoint", "url_style"}) {
		function.named_parameters[name] = LogicalType::VARCHAR;
	}
	function.named_parameters["use_ssl"] = LogicalType::BOOLEAN;
	loader.RegisterFunction(function);
}
}
