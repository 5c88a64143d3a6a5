#include "functions.hpp"

#include "catalog.hpp"
#include "duckdb/function/replacement_scan.hpp"
#include "duckdb/main/attached_database.hpp"
#include "duckdb/main/database_manager.hpp"
#include "duckdb/main/extension/extension_loader.hpp"
#include "duckdb/parser/expression/constant_expression.hpp"
#include "duckdb/parser/expression/function_expression.hpp"
#include "duckdb/parser/parsed_data/attach_info.hpp"
#include "duckdb/parser/parsed_data/create_table_function_info.hpp"
#include "duckdb/parser/tableref/table_function_ref.hpp"
#include "duckdb/planner/binder.hpp"
#include "scan.hpp"

namespace duckdb {

static constexpr const char *SCAN = "paimon_scan";

static const rust::Vec<paimon::Signature> &Signatures() {
	static const auto all = paimon::signatures();
	return all;
}

static const paimon::Signature &SignatureOf(const Identifier &name) {
	return *std::find_if(Signatures().begin(), Signatures().end(), [&](auto &own) { return ToName(own.name) == name; });
}

// A procedure tells a null from an argument that is left out.
static void AddFurther(ClientContext &context, paimon::Arguments &arguments, const string &label, bool is_named,
                       const Value &value) {
	if (value.IsNull()) {
		arguments.rest.push_back({label, *ToConstant(value), {}, {}});
	}
	AddArgument(context, arguments.rest, {label, paimon::Kind::Constant}, value);
	arguments.rest.back().name = is_named ? label : "";
}

static paimon::Arguments ReadArguments(ClientContext &context, const paimon::Signature &signature,
                                       TableFunctionBindInput &input) {
	paimon::Arguments arguments;
	idx_t position = 0;
	for (auto parameters : {&signature.required, &signature.optional}) {
		for (auto &parameter : *parameters) {
			if (position < input.inputs.size()) {
				AddArgument(context, arguments.declared, parameter, input.inputs[position++]);
			}
		}
	}
	for (; position < input.inputs.size(); position++) {
		AddFurther(context, arguments, to_string(position + 1), false, input.inputs[position]);
	}
	for (auto &[name, value] : input.named_parameters) {
		auto &known = signature.named_only;
		auto &given = name;
		auto parameter = std::find_if(known.begin(), known.end(), [&](auto &own) { return ToName(own.name) == given; });
		if (parameter != known.end()) {
			AddArgument(context, arguments.declared, *parameter, value);
		} else {
			AddFurther(context, arguments, name.GetIdentifierName(), true, value);
		}
	}
	return arguments;
}

static Identifier CatalogName(const Value &given) {
	return Identifier(given.IsNull() ? PaimonCatalog::TYPE : given.ToString());
}

static void Attach(ClientContext &context, const vector<Value> &inputs, const named_argument_map_t &named) {
	auto &databases = DatabaseManager::Get(context);
	AttachInfo info;
	info.path = inputs[0].ToString();
	info.name = CatalogName(inputs[1]);
	auto other = databases.GetDatabase(context, info.name);
	auto replaces = other && PaimonCatalog::Of(other->GetCatalog());
	info.on_conflict = replaces ? OnCreateConflict::REPLACE_ON_CONFLICT : OnCreateConflict::ERROR_ON_CONFLICT;
	AttachOptions options({{"type", Value(PaimonCatalog::TYPE)}}, AccessMode::AUTOMATIC);
	for (auto &[name, value] : named) {
		options.options[name.GetIdentifierName()] = value;
	}
	options.options[PaimonCatalog::FALLBACK_OPTION] = Value::BOOLEAN(true);
	databases.AttachDatabase(context, info, options);
}

static void Detach(ClientContext &context, const Identifier &name) {
	auto &databases = DatabaseManager::Get(context);
	auto database = databases.GetDatabase(context, name);
	if (!database || !PaimonCatalog::Of(database->GetCatalog())) {
		throw InvalidInputException("no Paimon catalog is attached as `%s`", name.GetIdentifierName());
	}
	databases.DetachDatabase(context, name, OnEntryNotFound::THROW_EXCEPTION);
}

static unique_ptr<FunctionData> Bind(ClientContext &context, TableFunctionBindInput &input, vector<LogicalType> &types,
                                     vector<Identifier> &names) {
	auto &name = input.table_function.GetName();
	auto arguments = ReadArguments(context, SignatureOf(name), input);
	auto source = PaimonConnection::Get(context).Session(context, arguments)->call(Text(name), arguments);
	if (auto changed = source->changed_catalog(); !changed.empty() && input.binder) {
		auto &catalog = Catalog::GetCatalog(context, Identifier(string(changed)));
		input.binder->GetStatementProperties().RegisterDBModify(catalog, context, DatabaseModificationType::ALTER_TABLE);
	}
	auto columns = PaimonScanData::ColumnsOf(context, *source);
	types = columns->GetTypes();
	names = StringsToIdentifiers(columns->GetNames());
	auto data = make_uniq<PaimonScanData>(context, std::move(source), std::move(columns));
	if (name == "paimon_attach") {
		data->before_run = [inputs = input.inputs, named = input.named_parameters](ClientContext &running) {
			Attach(running, inputs, named);
		};
	} else if (name == "paimon_detach") {
		data->before_run = [catalog = CatalogName(input.inputs[0])](ClientContext &running) {
			Detach(running, catalog);
		};
	}
	return std::move(data);
}

static TableFunction FunctionOf(const paimon::Signature &own) {
	auto type_of = [](const paimon::Parameter &parameter) {
		auto is_text = parameter.kind == paimon::Kind::Text || parameter.kind == paimon::Kind::Path;
		return LogicalType(is_text ? LogicalType::VARCHAR : LogicalType::ANY);
	};
	FunctionSignature signature;
	for (auto &parameter : own.required) {
		signature.AddParameter(ToName(parameter.name), type_of(parameter));
	}
	for (auto &parameter : own.optional) {
		signature.AddParameter(ToName(parameter.name), type_of(parameter), Value());
	}
	if (own.is_variadic) {
		signature.AddArgs("arguments", LogicalType::ANY);
	}
	for (auto &parameter : own.named_only) {
		signature.AddKeywordOnly(ToName(parameter.name), type_of(parameter), Value());
	}
	if (own.is_variadic) {
		signature.AddKwargs("named", LogicalType::ANY);
	}
	return PaimonScanFunction(ToName(own.name), std::move(signature), Bind);
}

TableFunction TableScanFunction() {
	return FunctionOf(SignatureOf(SCAN));
}

// Turns a name that DuckDB does not know into a scan, if the catalog of `paimon_attach` or `paimon_catalog` has it.
static unique_ptr<TableRef> ReplaceName(ClientContext &context, ReplacementScanInput &input,
                                        optional_ptr<ReplacementScanData>) {
	if (!input.catalog_name.empty()) {
		return nullptr;
	}
	auto table = PaimonConnection::Get(context).Session(context)->claim(input.schema_name, input.table_name);
	if (table.empty()) {
		return nullptr;
	}
	vector<unique_ptr<ParsedExpression>> arguments;
	arguments.push_back(ConstantExpression::FromValue(Value(string(table))));
	auto scan = make_uniq<TableFunctionRef>();
	scan->function = make_uniq<FunctionExpression>(SCAN, std::move(arguments));
	return std::move(scan);
}

void RegisterFunctions(ExtensionLoader &loader) {
	for (auto &signature : Signatures()) {
		CreateTableFunctionInfo info(FunctionOf(signature));
		info.descriptions.emplace_back();
		info.descriptions.back().description = string(signature.description);
		loader.RegisterFunction(std::move(info));
	}
	DBConfig::GetConfig(loader.GetDatabaseInstance()).replacement_scans.emplace_back(ReplaceName);
}

} // namespace duckdb
