// An attached Paimon catalog, and its part in DuckDB's transactions.
#pragma once

#include "connection.hpp"
#include "duckdb/catalog/catalog.hpp"
#include "duckdb/transaction/transaction.hpp"

namespace duckdb {

class PaimonSchema;
class PaimonTable;

// What one transaction has looked up in one catalog.
class PaimonLookups : public Transaction {
public:
	PaimonLookups(TransactionManager &manager, ClientContext &context);
	~PaimonLookups() override;

	// After the transaction's own change to the catalog. Plans may still refer to the old entries.
	void Forget();

	std::recursive_mutex lock;
	optional<rust::Box<paimon::Lake>> lake;
	// What the entries depend on, as it was when they were looked up.
	pair<bool, idx_t> confinement_and_creations;
	// By the name as it was spelled. An empty one is missing.
	unordered_map<string, string> databases;
	map<pair<string, string>, optional_ptr<PaimonTable>> tables;
	vector<unique_ptr<PaimonTable>> owned;
};

class PaimonCatalog : public Catalog {
public:
	static constexpr const char *TYPE = "paimon";
	// The option by which `paimon_attach` lets names leave the catalog out. SQL gives options in lower case.
	static constexpr const char *FALLBACK_OPTION = "FALLBACK";

	PaimonCatalog(AttachedDatabase &db, string path, optional<paimon::Attachment> attachment);
	~PaimonCatalog() override;

	static shared_ptr<StorageExtension> Storage();
	// Nothing, if it is another kind.
	static optional_ptr<PaimonCatalog> Of(Catalog &catalog);
	// A hidden catalog without tables. It stands for those that are written by path, so that DuckDB commits them in
	// their turn, and keeps their transaction from writing to another database.
	static Catalog &ForPaths(ClientContext &context);

	bool HasTables() const {
		return attachment.has_value();
	}
	paimon::Attachment Attachment() const;
	// With its lake open.
	PaimonLookups &Lookups(ClientContext &context);

	void Initialize(bool) override {
	}
	string GetCatalogType() override {
		return TYPE;
	}
	bool InMemory() override {
		return false;
	}
	string GetDBPath() override {
		return path;
	}
	DatabaseSize GetDatabaseSize(ClientContext &) override;
	bool SupportsTimeTravel() const override {
		return true;
	}
	bool HasConflictingAttachOptions(const string &, const AttachOptions &) override {
		return true;
	}
	optional<Identifier> GetDefaultSchema() const override {
		return Identifier("default");
	}
	CatalogLookupBehavior CatalogTypeLookupRule(CatalogType type) const override;
	ErrorData SupportsCreateTable(BoundCreateTableInfo &) override {
		return ErrorData();
	}
	void OnDetach(ClientContext &context) override;

	optional_ptr<SchemaCatalogEntry> LookupSchema(CatalogTransaction transaction, const EntryLookupInfo &lookup,
	                                              OnEntryNotFound if_not_found) override;
	void ScanSchemas(ClientContext &context, std::function<void(SchemaCatalogEntry &)> callback) override;
	optional_ptr<CatalogEntry> CreateSchema(CatalogTransaction transaction, CreateSchemaInfo &info) override;

	PhysicalOperator &PlanCreateTableAs(ClientContext &context, PhysicalPlanGenerator &planner, LogicalCreateTable &op,
	                                    PhysicalOperator &plan) override;
	PhysicalOperator &PlanInsert(ClientContext &context, PhysicalPlanGenerator &planner, LogicalInsert &op,
	                             optional_ptr<PhysicalOperator> plan) override;
	PhysicalOperator &PlanDelete(ClientContext &context, PhysicalPlanGenerator &planner, LogicalDelete &op,
	                             PhysicalOperator &plan) override;
	PhysicalOperator &PlanUpdate(ClientContext &context, PhysicalPlanGenerator &planner, LogicalUpdate &op,
	                             PhysicalOperator &plan) override;
	unique_ptr<LogicalOperator> BindCreateIndex(Binder &, CreateStatement &, TableCatalogEntry &,
	                                            unique_ptr<LogicalOperator>) override;
	unique_ptr<LogicalOperator> BindAlterAddIndex(Binder &, TableCatalogEntry &, unique_ptr<LogicalOperator>,
	                                              unique_ptr<CreateIndexInfo>, unique_ptr<AlterTableInfo>) override;

	bool is_fallback = false;

private:
	void DropSchema(ClientContext &context, DropInfo &info) override;
	PaimonSchema &SchemaNamed(const string &name);

	string path;
	optional<paimon::Attachment> attachment;
	mutex lock;
	// An entry holds only its name, so all transactions share them.
	unordered_map<string, unique_ptr<PaimonSchema>> schemas;
};

paimon::IfExists ToIfExists(OnCreateConflict conflict);

} // namespace duckdb
