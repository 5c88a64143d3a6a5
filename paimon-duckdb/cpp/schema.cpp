#include "schema.hpp"

#include "definitions.hpp"
#include "duckdb/catalog/similar_catalog_entry.hpp"
#include "duckdb/parser/parsed_data/alter_table_info.hpp"
#include "duckdb/parser/parsed_data/drop_info.hpp"
#include "duckdb/planner/parsed_data/bound_create_table_info.hpp"
#include "duckdb/planner/tableref/bound_at_clause.hpp"
#include "table.hpp"

namespace duckdb {

// DuckDB keeps tables and views under one set of names.
static bool IsRelation(CatalogType type) {
	return type == CatalogType::TABLE_ENTRY || type == CatalogType::VIEW_ENTRY;
}

static paimon::Arguments ToVersion(ClientContext &context, optional_ptr<BoundAtClause> at) {
	paimon::Arguments version;
	if (!at) {
		return version;
	}
	auto &value = at->GetValue();
	if (value.IsNull()) {
		throw BinderException("AT needs a version or a time, not NULL");
	}
	paimon::Parameter parameter {"timestamp", paimon::Kind::Moment};
	if (Identifier(at->Unit()) != "timestamp") {
		parameter = value.type().IsIntegral() ? paimon::Parameter {"snapshot", paimon::Kind::Integer}
		                                      : paimon::Parameter {"tag", paimon::Kind::Text};
	}
	AddArgument(context, version.declared, parameter, value);
	return version;
}

PaimonTable &PaimonSchema::Keep(ClientContext &context, PaimonLookups &lookups, const paimon::Entry &entry) {
	lookups.owned.push_back(PaimonTable::Create(context, *this, ToName(entry.name), entry.source->copy()));
	return *lookups.owned.back();
}

void PaimonSchema::Scan(ClientContext &context, CatalogType type, const std::function<void(CatalogEntry &)> &callback) {
	if (type != CatalogType::TABLE_ENTRY) {
		return;
	}
	auto &lookups = Lookups(context);
	lock_guard<std::recursive_mutex> guard(lookups.lock);
	for (auto &entry : (*lookups.lake)->tables(Text(name))) {
		auto &table = lookups.tables[{name.GetIdentifierName(), string(entry.name)}];
		if (!table) {
			table = Keep(context, lookups, entry);
		}
		callback(*table);
	}
}

void PaimonSchema::Scan(CatalogTransaction transaction, CatalogType type,
                        const std::function<void(CatalogEntry &)> &callback) {
	Scan(transaction.GetContext(), type, callback);
}

optional_ptr<CatalogEntry> PaimonSchema::LookupEntry(CatalogTransaction transaction, const EntryLookupInfo &lookup) {
	if (!IsRelation(lookup.GetCatalogType())) {
		return nullptr;
	}
	auto &context = transaction.GetContext();
	auto &lookups = Lookups(context);
	lock_guard<std::recursive_mutex> guard(lookups.lock);
	pair<string, string> key {name.GetIdentifierName(), lookup.GetEntryName()};
	auto at = lookup.GetAtClause();
	if (auto known = lookups.tables.find(key); !at && known != lookups.tables.end()) {
		return known->second.get();
	}
	auto found = (*lookups.lake)->find_table(key.first, key.second, ToVersion(context, at));
	if (found.empty()) {
		return nullptr;
	}
	auto &table = Keep(context, lookups, found[0]);
	if (!at) {
		lookups.tables[key] = table;
	}
	return table;
}

// DuckDB's own would open every table, after any name that it does not find.
SimilarCatalogEntry PaimonSchema::GetSimilarEntry(CatalogTransaction transaction, const EntryLookupInfo &lookup) {
	SimilarCatalogEntry nearest;
	if (!IsRelation(lookup.GetCatalogType())) {
		return nearest;
	}
	for (auto &table : (*Lookups(transaction.GetContext()).lake)->table_names(Text(name))) {
		auto score = StringUtil::SimilarityRating(string(table), lookup.GetEntryName());
		if (score > nearest.score) {
			nearest.score = score;
			nearest.name = ToName(table);
		}
	}
	return nearest;
}

rust::Box<paimon::Change> PaimonSchema::PlanCreation(ClientContext &context, const CreateTableInfo &info) {
	auto definition = ToDefinition(context, info);
	ArrowColumns types(context, info.columns.GetColumnNames(), info.columns.GetColumnTypes());
	return (*Lookups(context).lake)->create(Text(name), definition, *types.Import(), ToIfExists(info.on_conflict));
}

optional_ptr<CatalogEntry> PaimonSchema::CreateTable(CatalogTransaction transaction, BoundCreateTableInfo &info) {
	PlanCreation(transaction.GetContext(), info.Base())->create_empty();
	Lookups(transaction.GetContext()).Forget();
	return nullptr;
}

void PaimonSchema::Alter(CatalogTransaction transaction, AlterInfo &info) {
	auto &context = transaction.GetContext();
	auto &table = GetEntry(transaction, CatalogType::TABLE_ENTRY, info.GetQualifiedName().Name())->Cast<PaimonTable>();
	auto &lookups = Lookups(context);
	lookups.Forget();
	if (info.type == AlterType::ALTER_TABLE &&
	    info.Cast<AlterTableInfo>().alter_table_type == AlterTableType::RENAME_TABLE) {
		(*lookups.lake)->rename(Text(name), Text(table.name), Text(info.Cast<RenameTableInfo>().new_table_name));
		return;
	}
	auto change = ToAlteration(context, table, info);
	ArrowColumns types(context, change.names, change.types);
	(*lookups.lake)->alter(Text(name), Text(table.name), change.alteration, *types.Import());
}

void PaimonSchema::DropEntry(ClientContext &context, DropInfo &info) {
	auto table = GetEntry(GetCatalogTransaction(context), info.type, info.GetQualifiedName().Name());
	if (info.type != CatalogType::TABLE_ENTRY) {
		throw CatalogException("%s is a table; drop it with DROP TABLE", table->name);
	}
	auto &lookups = Lookups(context);
	lookups.Forget();
	(*lookups.lake)->drop_table(Text(name), Text(table->name));
}

} // namespace duckdb
