#include "settings.hpp"

#include "connection.hpp"
#include "duckdb/main/client_context.hpp"
#include "duckdb/main/config.hpp"
#include "duckdb/main/extension/extension_loader.hpp"
#include "duckdb/main/secret/secret_manager.hpp"

namespace duckdb {

static constexpr const char *SECRET_TYPE = "paimon";

// DuckDB stores what this leaves in `value`.
static void Hide(ClientContext &context, const string &name, SetScope scope, Value &value) {
	auto given = ToPairs(context, value);
	auto shown = paimon::masked(Slice(given));
	auto &instance = PaimonInstance::Get(context);
	lock_guard<mutex> guard(instance.lock);
	auto &hidden = (scope == SetScope::GLOBAL ? instance.hidden : PaimonConnection::Get(context).hidden)[name];
	hidden.clear();
	for (idx_t option = 0; option < given.size(); option++) {
		if (given[option].value != shown[option].value) {
			hidden[string(given[option].key)] = string(given[option].value);
		}
	}
	if (!hidden.empty()) {
		value = ToValue(shown);
	}
}

Pairs ReadSetting(ClientContext &context, const string &name) {
	Value value;
	auto found = context.TryGetCurrentSetting(Identifier(name), value);
	auto options = ToPairs(context, value);
	auto &instance = PaimonInstance::Get(context);
	lock_guard<mutex> guard(instance.lock);
	auto is_own = found && found.GetScope() == SettingScope::LOCAL;
	auto &hidden = (is_own ? PaimonConnection::Get(context).hidden : instance.hidden)[name];
	for (auto &option : options) {
		if (auto secret = hidden.find(string(option.key)); secret != hidden.end()) {
			option.value = secret->second;
		}
	}
	return options;
}

static unique_ptr<BaseSecret> CreateSecret(ClientContext &context, CreateSecretInput &input) {
	// An empty prefix is that of every location.
	auto scope = input.scope.empty() ? vector<string> {""} : input.scope;
	auto secret = make_uniq<KeyValueSecret>(scope, input.type, input.provider, input.name);
	for (auto &[name, value] : input.options) {
		secret->secret_map[Identifier(name)] = ToValue(ToPairs(context, value));
		secret->redact_keys.insert(Identifier(name));
	}
	return std::move(secret);
}

rust::Vec<paimon::Secret> ReadSecrets(ClientContext &context) {
	rust::Vec<paimon::Secret> secrets;
	auto transaction = CatalogTransaction::GetSystemCatalogTransaction(context);
	for (auto &entry : SecretManager::Get(context).AllSecrets(transaction)) {
		auto &type = entry.secret->GetType();
		auto stored = dynamic_cast<const KeyValueSecret *>(entry.secret.get());
		if (!stored || (type != SECRET_TYPE && type != "s3")) {
			continue;
		}
		paimon::Secret secret {stored->GetName().GetIdentifierName(), {}, {}, {}, {}};
		for (auto &prefix : stored->GetScope()) {
			secret.scope.push_back(prefix);
		}
		for (auto &[name, value] : stored->secret_map) {
			if (type == SECRET_TYPE) {
				(name == "storage" ? secret.storage : secret.catalog) = ToPairs(context, value);
			} else if (!value.IsNull()) {
				secret.fields.push_back({StringUtil::Lower(name.GetIdentifierName()), value.ToString()});
			}
		}
		secrets.push_back(std::move(secret));
	}
	return secrets;
}

void RegisterSettings(ExtensionLoader &loader) {
	auto &config = DBConfig::GetConfig(loader.GetDatabaseInstance());
	config.AddExtensionOption(
	    STORAGE_SETTING, "How Paimon reaches a URL: its storage options", OptionsType(), ToValue(Pairs()),
	    [](ClientContext &context, SetScope scope, Value &value) { Hide(context, STORAGE_SETTING, scope, value); });
	config.AddExtensionOption(
	    CATALOG_SETTING, "Options of the Paimon catalogs that are attached or named", OptionsType(), ToValue(Pairs()),
	    [](ClientContext &context, SetScope scope, Value &value) { Hide(context, CATALOG_SETTING, scope, value); });

	loader.RegisterSecretType({SECRET_TYPE, KeyValueSecret::Deserialize<KeyValueSecret>, "config", SECRET_TYPE});
	CreateSecretFunction function {SECRET_TYPE, "config", CreateSecret, {}};
	function.named_parameters["storage"] = function.named_parameters["catalog"] = OptionsType();
	loader.RegisterFunction(function);
}

} // namespace duckdb
