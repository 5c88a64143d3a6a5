// A Paimon database, which DuckDB calls a schema.
#pragma once

#include "catalog.hpp"
#include "duckdb/catalog/catalog_entry/schema_catalog_entry.hpp"

namespace duckdb {

struct CreateTableInfo;

class PaimonSchema : public SchemaCatalogEntry {
public:
	using SchemaCatalogEntry::SchemaCatalogEntry;

	// It creates nothing until it runs.
	rust::Box<paimon::Change> PlanCreation(ClientContext &context, const CreateTableInfo &info);

	void Scan(ClientContext &context, CatalogType type, const std::function<void(CatalogEntry &)> &callback) override;
	void Scan(CatalogTransaction transaction, CatalogType type,
	          const std::function<void(CatalogEntry &)> &callback) override;
	void Scan(CatalogType, const std::function<void(CatalogEntry &)> &) override {
	}
	optional_ptr<CatalogEntry> LookupEntry(CatalogTransaction transaction, const EntryLookupInfo &lookup) override;
	SimilarCatalogEntry GetSimilarEntry(CatalogTransaction transaction, const EntryLookupInfo &lookup) override;

	optional_ptr<CatalogEntry> CreateTable(CatalogTransaction transaction, BoundCreateTableInfo &info) override;
	void Alter(CatalogTransaction transaction, AlterInfo &info) override;
	void DropEntry(ClientContext &context, DropInfo &info) override;

	optional_ptr<CatalogEntry> CreateIndex(CatalogTransaction, CreateIndexInfo &, TableCatalogEntry &) override {
		throw Refusal("indexes");
	}
	optional_ptr<CatalogEntry> CreateFunction(CatalogTransaction, CreateFunctionInfo &) override {
		throw Refusal("macros");
	}
	optional_ptr<CatalogEntry> CreateView(CatalogTransaction, CreateViewInfo &) override {
		throw Refusal("views");
	}
	optional_ptr<CatalogEntry> CreateSequence(CatalogTransaction, CreateSequenceInfo &) override {
		throw Refusal("sequences");
	}
	optional_ptr<CatalogEntry> CreateType(CatalogTransaction, CreateTypeInfo &) override {
		throw Refusal("types");
	}

private:
	static NotImplementedException Refusal(const char *what) {
		return NotImplementedException("a Paimon catalog does not hold DuckDB's %s; create it in another database", what);
	}

	PaimonLookups &Lookups(ClientContext &context) {
		return catalog.Cast<PaimonCatalog>().Lookups(context);
	}
	PaimonTable &Keep(ClientContext &context, PaimonLookups &lookups, const paimon::Entry &entry);
};

} // namespace duckdb
