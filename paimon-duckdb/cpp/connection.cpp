#include "connection.hpp"

#include "catalog.hpp"
#include "duckdb/main/attached_database.hpp"
#include "duckdb/main/client_context.hpp"
#include "duckdb/main/database_manager.hpp"
#include "duckdb/main/settings.hpp"
#include "duckdb/storage/buffer_manager.hpp"
#include "scan.hpp"
#include "settings.hpp"

namespace duckdb {

// Sorting and encoding a full buffer takes as much again, and the query needs its share.
static constexpr idx_t BUFFERS_IN_MEMORY_LIMIT = 4;

PaimonInstance &PaimonInstance::Get(ClientContext &context) {
	auto storage = StorageExtension::Find(DBConfig::GetConfig(context), PaimonCatalog::TYPE);
	return static_cast<PaimonInstance &>(*storage->storage_info);
}

paimon::Change &PaimonStatement::Begin(ClientContext &context) {
	lock_guard<mutex> guard(lock);
	if (!memory) {
		auto limit = BufferManager::GetBufferManager(context).GetMaxMemory();
		auto wanted = MinValue<idx_t>((*change)->begin(), limit / BUFFERS_IN_MEMORY_LIMIT);
		memory = TemporaryMemoryManager::Get(context).Register(context);
		memory->SetMinimumReservation(wanted);
		memory->SetRemainingSizeAndUpdateReservation(context, wanted);
		(*change)->set_buffer_size(wanted);
	}
	return **change;
}

void PaimonStatement::End() {
	lock_guard<mutex> guard(lock);
	memory.reset();
	try {
		(*change)->abandon();
	} catch (std::exception &) {
		// The statement has an error of its own to report, and files that stay are mere orphans.
	}
}

PaimonConnection &PaimonConnection::Get(ClientContext &context) {
	return *context.registered_state->GetOrCreate<PaimonConnection>(PaimonCatalog::TYPE);
}

bool IsConfined(ClientContext &context) {
	return !Settings::Get<EnableExternalAccessSetting>(context);
}

static bool IsRemote(const string &text) {
	return StringUtil::Contains(text, "://");
}

static bool AnyIsRemote(const Pairs &options) {
	return std::any_of(options.begin(), options.end(), [](auto &pair) { return IsRemote(string(pair.value)); });
}

// Looking at the secrets reads the stored ones and fixes their settings, so local tables leave them alone.
static bool MayNeedSecrets(const paimon::Host &host, const paimon::Arguments &arguments) {
	auto is_remote = [](const paimon::Argument &given) {
		auto &bytes = given.constant.bytes;
		return given.name == "secret" || IsRemote(string(bytes.begin(), bytes.end())) || AnyIsRemote(given.options);
	};
	auto needs_secret = [](const paimon::Attachment &lake) {
		return !lake.secret.empty() || AnyIsRemote(lake.options);
	};
	return AnyIsRemote(host.catalog) || std::any_of(host.attached.begin(), host.attached.end(), needs_secret) ||
	       std::any_of(arguments.declared.begin(), arguments.declared.end(), is_remote) ||
	       std::any_of(arguments.rest.begin(), arguments.rest.end(), is_remote);
}

static paimon::Host DescribeHost(ClientContext &context, const paimon::Arguments &arguments) {
	paimon::Host host {};
	host.storage = ReadSetting(context, STORAGE_SETTING);
	host.catalog = ReadSetting(context, CATALOG_SETTING);
	host.is_confined = IsConfined(context);
	for (auto &folder : DBConfig::GetConfig(context).GetAllowedDirectories()) {
		host.allowed_directories.push_back(folder);
	}
	auto databases = DatabaseManager::Get(context).GetDatabases(context);
	std::sort(databases.begin(), databases.end(), [](auto &one, auto &other) { return one->oid < other->oid; });
	for (auto &database : databases) {
		auto catalog = PaimonCatalog::Of(database->GetCatalog());
		if (catalog && catalog->HasTables()) {
			host.attached.push_back(catalog->Attachment());
			if (catalog->is_fallback) {
				host.fallback = host.attached.back().name;
			}
		}
	}
	host.used = DatabaseManager::TryGetDefaultDatabase(context).GetIdentifierName();
	if (MayNeedSecrets(host, arguments)) {
		host.secrets = ReadSecrets(context);
	}
	return host;
}

rust::Box<paimon::Session> PaimonConnection::Session(ClientContext &context, const paimon::Arguments &arguments) {
	auto host = DescribeHost(context, arguments);
	lock_guard<mutex> guard(lock);
	if (!transaction) {
		transaction = PaimonInstance::Get(context).catalogs->begin(!context.transaction.IsAutoCommit());
	}
	return (*transaction)->session(std::move(host));
}

void PaimonConnection::Commit() {
	if (auto ended = EndTransaction()) {
		(*ended)->commit();
	}
}

shared_ptr<PaimonStatement> PaimonConnection::Binding() {
	lock_guard<mutex> guard(lock);
	if (!binding) {
		binding = make_shared_ptr<PaimonStatement>();
	}
	return binding;
}

shared_ptr<PaimonStatement> PaimonConnection::TakeBound() {
	lock_guard<mutex> guard(lock);
	bound.push_back(std::move(binding));
	return bound.back();
}

idx_t PaimonConnection::Remember(const PaimonScanData &scan) {
	lock_guard<mutex> guard(lock);
	// Equal scans get one number, by which DuckDB finds the parts of a plan that it can run once.
	auto known = std::find_if(remembered.begin(), remembered.end(), [&](auto &other) { return scan.Equals(*other); });
	if (known == remembered.end()) {
		known = remembered.insert(known, scan.Copy());
	}
	return NumericCast<idx_t>(known - remembered.begin());
}

unique_ptr<FunctionData> PaimonConnection::Recall(idx_t number) {
	lock_guard<mutex> guard(lock);
	if (number >= remembered.size()) {
		throw NotImplementedException("a plan that scans a Paimon table is valid only within its statement");
	}
	return remembered[number]->Copy();
}

void PaimonConnection::QueryEnd() {
	lock_guard<mutex> guard(lock);
	for (auto &statement : bound) {
		statement->End();
		creations += statement->creates;
	}
	bound.clear();
	remembered.clear();
	binding = planning = nullptr;
}

optional<rust::Box<paimon::Transaction>> PaimonConnection::EndTransaction() {
	QueryEnd();
	lock_guard<mutex> guard(lock);
	return std::exchange(transaction, nullopt);
}

void PaimonConnection::TransactionCommit(MetaTransaction &, ClientContext &) {
	Commit();
}

void PaimonConnection::TransactionRollback(MetaTransaction &, ClientContext &) {
	if (auto ended = EndTransaction()) {
		(*ended)->roll_back();
	}
}

} // namespace duckdb
