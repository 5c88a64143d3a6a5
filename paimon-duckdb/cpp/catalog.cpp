#include "catalog.hpp"

#include "duckdb/main/attached_database.hpp"
#include "duckdb/main/database_manager.hpp"
#include "duckdb/parser/parsed_data/attach_info.hpp"
#include "duckdb/parser/parsed_data/create_index_info.hpp"
#include "duckdb/parser/parsed_data/create_schema_info.hpp"
#include "duckdb/parser/parsed_data/drop_info.hpp"
#include "duckdb/planner/logical_operator.hpp"
#include "duckdb/storage/database_size.hpp"
#include "duckdb/transaction/transaction_manager.hpp"
#include "schema.hpp"
#include "table.hpp"

namespace duckdb {

static constexpr const char *FOR_PATHS = "paimon_by_path";
static constexpr const char *FOR_PATHS_OPTION = "FOR_PATHS";

PaimonLookups::PaimonLookups(TransactionManager &manager, ClientContext &context) : Transaction(manager, context) {
}

PaimonLookups::~PaimonLookups() = default;

void PaimonLookups::Forget() {
	lock_guard<std::recursive_mutex> guard(lock);
	databases.clear();
	tables.clear();
}

namespace {

class PaimonTransactions : public TransactionManager {
public:
	using TransactionManager::TransactionManager;

	Transaction &StartTransaction(ClientContext &context) override {
		auto transaction = make_uniq<PaimonLookups>(*this, context);
		auto &started = *transaction;
		lock_guard<mutex> guard(lock);
		open[started] = std::move(transaction);
		return started;
	}

	ErrorData CommitTransaction(ClientContext &context, Transaction &transaction) override {
		RollbackTransaction(transaction);
		PaimonConnection::Get(context).Commit();
		return ErrorData();
	}

	// The connection has the changes, and hears of a rollback itself.
	void RollbackTransaction(Transaction &transaction) override {
		lock_guard<mutex> guard(lock);
		open.erase(transaction);
	}

	// A commit is durable as it is.
	void Checkpoint(ClientContext &, bool) override {
	}

private:
	mutex lock;
	reference_map_t<Transaction, unique_ptr<Transaction>> open;
};

} // namespace

static unique_ptr<Catalog> Attach(optional_ptr<StorageExtensionInfo>, ClientContext &context, AttachedDatabase &db,
                                  const string &, AttachInfo &info, AttachOptions &options) {
	// What is left here shows in `duckdb_databases()`.
	auto given = std::exchange(options.options, {});
	if (given.erase(FOR_PATHS_OPTION)) {
		return make_uniq<PaimonCatalog>(db, "", nullopt);
	}
	auto is_fallback = given.erase(PaimonCatalog::FALLBACK_OPTION) > 0;
	paimon::Arguments arguments;
	for (auto &[name, value] : given) {
		auto is_map = name == "storage" || name == "catalog";
		AddArgument(context, is_map || name == "secret" ? arguments.declared : arguments.rest,
		            {name, is_map ? paimon::Kind::Options : paimon::Kind::Text}, value);
	}
	AddArgument(context, arguments.declared, {"warehouse", paimon::Kind::Path}, Value(info.path));
	auto &expanded = arguments.declared.back().constant.bytes;
	auto session = PaimonConnection::Get(context).Session(context, arguments);
	auto must_exist = is_fallback || options.access_mode == AccessMode::READ_ONLY;
	auto attachment = session->attach(string(expanded.begin(), expanded.end()), arguments, must_exist);
	auto catalog = make_uniq<PaimonCatalog>(db, info.path, std::move(attachment));
	catalog->is_fallback = is_fallback;
	return std::move(catalog);
}

PaimonCatalog::PaimonCatalog(AttachedDatabase &db, string path, optional<paimon::Attachment> attachment)
    : Catalog(db), path(std::move(path)), attachment(std::move(attachment)) {
}

PaimonCatalog::~PaimonCatalog() = default;

shared_ptr<StorageExtension> PaimonCatalog::Storage() {
	auto storage = make_shared_ptr<StorageExtension>();
	storage->storage_info = make_shared_ptr<PaimonInstance>();
	storage->attach = Attach;
	storage->create_transaction_manager = [](optional_ptr<StorageExtensionInfo>, AttachedDatabase &db,
	                                         Catalog &) -> unique_ptr<TransactionManager> {
		return make_uniq<PaimonTransactions>(db);
	};
	return storage;
}

optional_ptr<PaimonCatalog> PaimonCatalog::Of(Catalog &catalog) {
	return catalog.GetCatalogType() == TYPE ? &catalog.Cast<PaimonCatalog>() : nullptr;
}

Catalog &PaimonCatalog::ForPaths(ClientContext &context) {
	auto &databases = DatabaseManager::Get(context);
	lock_guard<mutex> guard(PaimonInstance::Get(context).lock);
	if (auto attached = databases.GetDatabase(context, FOR_PATHS)) {
		if (!Of(attached->GetCatalog())) {
			throw InvalidInputException("the Paimon extension needs the database name `%s`", FOR_PATHS);
		}
		return attached->GetCatalog();
	}
	AttachInfo info;
	info.name = FOR_PATHS;
	AttachOptions options({{"type", Value(TYPE)}, {"hidden", Value(true)}, {FOR_PATHS_OPTION, Value(true)}},
	                      AccessMode::READ_WRITE);
	return databases.AttachDatabase(context, info, options)->GetCatalog();
}

paimon::Attachment PaimonCatalog::Attachment() const {
	auto named = *attachment;
	named.name = GetName().GetIdentifierName();
	return named;
}

PaimonLookups &PaimonCatalog::Lookups(ClientContext &context) {
	auto &lookups = Transaction::Get(context, *this).Cast<PaimonLookups>();
	lock_guard<std::recursive_mutex> guard(lookups.lock);
	if (!HasTables()) {
		throw InvalidInputException("`%s` has no tables", FOR_PATHS);
	}
	auto &connection = PaimonConnection::Get(context);
	auto now = std::make_pair(IsConfined(context), connection.creations);
	if (!lookups.lake || lookups.confinement_and_creations != now) {
		lookups.Forget();
		lookups.lake = connection.Session(context)->lake(Attachment());
		lookups.confinement_and_creations = now;
	}
	return lookups;
}

DatabaseSize PaimonCatalog::GetDatabaseSize(ClientContext &) {
	return DatabaseSize();
}

CatalogLookupBehavior PaimonCatalog::CatalogTypeLookupRule(CatalogType type) const {
	auto is_stored = type == CatalogType::TABLE_ENTRY || type == CatalogType::VIEW_ENTRY ||
	                 type == CatalogType::SCHEMA_ENTRY;
	return is_stored ? CatalogLookupBehavior::STANDARD : CatalogLookupBehavior::NEVER_LOOKUP;
}

void PaimonCatalog::OnDetach(ClientContext &context) {
	PaimonInstance::Get(context).catalogs->forget();
}

PaimonSchema &PaimonCatalog::SchemaNamed(const string &name) {
	lock_guard<mutex> guard(lock);
	auto &schema = schemas[name];
	if (!schema) {
		CreateSchemaInfo info;
		info.SetQualifiedName(QualifiedName(GetName(), Identifier(name), Identifier()));
		schema = make_uniq<PaimonSchema>(*this, info);
	}
	return *schema;
}

optional_ptr<SchemaCatalogEntry> PaimonCatalog::LookupSchema(CatalogTransaction transaction,
                                                             const EntryLookupInfo &lookup,
                                                             OnEntryNotFound if_not_found) {
	return LookupSchemaPath(transaction, lookup, if_not_found, [&](auto &root) -> optional_ptr<CatalogEntry> {
		if (!HasTables()) {
			return nullptr;
		}
		auto &lookups = Lookups(transaction.GetContext());
		lock_guard<std::recursive_mutex> guard(lookups.lock);
		auto &name = root.GetEntryName();
		if (!lookups.databases.count(name)) {
			lookups.databases.emplace(name, (*lookups.lake)->find_database(name));
		}
		auto &stored = lookups.databases[name];
		return stored.empty() ? nullptr : &SchemaNamed(stored);
	});
}

void PaimonCatalog::ScanSchemas(ClientContext &context, std::function<void(SchemaCatalogEntry &)> callback) {
	if (!HasTables()) {
		return;
	}
	rust::Vec<rust::String> names;
	try {
		names = (*Lookups(context).lake)->databases();
	} catch (std::exception &error) {
		// Listings and "did you mean" go through every catalog, also one that has since been put out of reach.
		if (ErrorData(error).Type() != ExceptionType::PERMISSION) {
			throw;
		}
	}
	for (auto &name : names) {
		callback(SchemaNamed(string(name)));
	}
}

paimon::IfExists ToIfExists(OnCreateConflict conflict) {
	switch (conflict) {
	case OnCreateConflict::IGNORE_ON_CONFLICT:
		return paimon::IfExists::Keep;
	case OnCreateConflict::REPLACE_ON_CONFLICT:
		return paimon::IfExists::Replace;
	default:
		return paimon::IfExists::Refuse;
	}
}

optional_ptr<CatalogEntry> PaimonCatalog::CreateSchema(CatalogTransaction transaction, CreateSchemaInfo &info) {
	auto &lookups = Lookups(transaction.GetContext());
	(*lookups.lake)->create_database(Text(info.GetQualifiedName().Schema()), ToIfExists(info.on_conflict));
	lookups.Forget();
	return nullptr;
}

void PaimonCatalog::DropSchema(ClientContext &context, DropInfo &info) {
	if (auto schema = GetSchema(context, info.GetQualifiedName().Name(), info.if_not_found)) {
		auto &lookups = Lookups(context);
		(*lookups.lake)->drop_database(Text(schema->name), info.cascade);
		lookups.Forget();
	}
}

unique_ptr<LogicalOperator> PaimonCatalog::BindCreateIndex(Binder &, CreateStatement &, TableCatalogEntry &,
                                                           unique_ptr<LogicalOperator>) {
	throw NotImplementedException("Paimon has no CREATE INDEX; its file indexes are table options");
}

unique_ptr<LogicalOperator> PaimonCatalog::BindAlterAddIndex(Binder &, TableCatalogEntry &, unique_ptr<LogicalOperator>,
                                                             unique_ptr<CreateIndexInfo>, unique_ptr<AlterTableInfo>) {
	throw NotImplementedException("the primary key of a Paimon table is fixed when it is created");
}

} // namespace duckdb
