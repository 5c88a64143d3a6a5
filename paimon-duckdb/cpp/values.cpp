#include "values.hpp"

#include "duckdb/common/arrow/arrow_converter.hpp"
#include "duckdb/common/file_system.hpp"
#include "duckdb/common/type_visitor.hpp"
#include "duckdb/common/types/hugeint.hpp"
#include "duckdb/main/client_context.hpp"

namespace duckdb {

using paimon::ConstantKind;
using paimon::Kind;

static paimon::Constant Whole(ConstantKind kind, hugeint_t value, uint8_t scale = 0) {
	return {kind, value.upper, value.lower, scale, 0, {}};
}

static paimon::Constant Bytes(ConstantKind kind, const string &bytes) {
	auto constant = Whole(kind, 0);
	constant.bytes.reserve(bytes.size());
	std::copy(bytes.begin(), bytes.end(), std::back_inserter(constant.bytes));
	return constant;
}

optional<paimon::Constant> ToConstant(const Value &value) {
	auto nanos = [&](ConstantKind kind, int64_t step) {
		return Whole(kind, hugeint_t(value.GetValueUnsafe<int64_t>()) * step);
	};
	if (value.IsNull()) {
		return Whole(ConstantKind::Null, 0);
	}
	switch (value.type().id()) {
	case LogicalTypeId::BOOLEAN:
		return Whole(ConstantKind::Boolean, BooleanValue::Get(value));
	case LogicalTypeId::TINYINT:
	case LogicalTypeId::SMALLINT:
	case LogicalTypeId::INTEGER:
	case LogicalTypeId::BIGINT:
	case LogicalTypeId::UTINYINT:
	case LogicalTypeId::USMALLINT:
	case LogicalTypeId::UINTEGER:
		return Whole(ConstantKind::Integer, IntegralValue::Get(value));
	case LogicalTypeId::UBIGINT:
	case LogicalTypeId::HUGEINT:
		return Whole(ConstantKind::Decimal, IntegralValue::Get(value));
	case LogicalTypeId::DECIMAL:
		return Whole(ConstantKind::Decimal, IntegralValue::Get(value), DecimalType::GetScale(value.type()));
	case LogicalTypeId::FLOAT:
	case LogicalTypeId::DOUBLE:
		return paimon::Constant {ConstantKind::Float, 0, 0, 0, value.GetValue<double>(), {}};
	case LogicalTypeId::VARCHAR:
		return Bytes(ConstantKind::Text, StringValue::Get(value));
	case LogicalTypeId::BLOB:
		return Bytes(ConstantKind::Bytes, StringValue::Get(value));
	case LogicalTypeId::DATE:
		return Whole(ConstantKind::Date, DateValue::Get(value).days);
	case LogicalTypeId::TIME:
		return nanos(ConstantKind::Time, 1000);
	case LogicalTypeId::TIMESTAMP_MS:
		return nanos(ConstantKind::Timestamp, 1000000);
	case LogicalTypeId::TIMESTAMP:
	case LogicalTypeId::TIMESTAMP_TZ:
		return nanos(ConstantKind::Timestamp, 1000);
	case LogicalTypeId::TIMESTAMP_NS:
	case LogicalTypeId::TIMESTAMP_TZ_NS:
		return nanos(ConstantKind::Timestamp, 1);
	default:
		return nullopt;
	}
}

static Value OwnValue(const paimon::Constant &constant, const LogicalType &type) {
	hugeint_t whole(constant.high, constant.low);
	auto micros = [&] {
		return Hugeint::Cast<int64_t>(whole / 1000);
	};
	switch (constant.kind) {
	case ConstantKind::Boolean:
		return Value::BOOLEAN(whole != 0);
	case ConstantKind::Integer:
		return Value::HUGEINT(whole);
	case ConstantKind::Float:
		return Value::DOUBLE(constant.real);
	case ConstantKind::Decimal:
		return Value::DECIMAL(whole, 38, constant.scale);
	case ConstantKind::Text:
		return Value(string(constant.bytes.begin(), constant.bytes.end()));
	case ConstantKind::Bytes:
		return Value::BLOB(constant.bytes.data(), constant.bytes.size());
	case ConstantKind::Date:
		return Value::DATE(date_t(Hugeint::Cast<int32_t>(whole)));
	case ConstantKind::Time:
		return Value::TIME(dtime_t(micros()));
	case ConstantKind::Timestamp:
		// Paimon fills in a default that is finer than this can show.
		if (whole % 1000 != 0) {
			return Value();
		}
		return type.id() == LogicalTypeId::TIMESTAMP_TZ ? Value::TIMESTAMPTZ(timestamp_tz_t(micros()))
		                                                : Value::TIMESTAMP(timestamp_t(micros()));
	default:
		return Value();
	}
}

Value ToValue(const paimon::Constant &constant, const LogicalType &type) {
	return OwnValue(constant, type).DefaultTryCastAs(type).value_or(Value(type));
}

LogicalType OptionsType() {
	return LogicalType::MAP(LogicalType::VARCHAR, LogicalType::VARCHAR);
}

Pairs ToPairs(ClientContext &context, const Value &options) {
	Pairs pairs;
	if (options.IsNull()) {
		return pairs;
	}
	// DuckDB's message would quote the value, and its secrets.
	auto map = options.TryCastAs(context, OptionsType());
	if (!map) {
		throw InvalidInputException("options are a map or a struct, not %s", options.type().ToString());
	}
	for (auto &entry : MapValue::GetChildren(*map)) {
		auto &pair = StructValue::GetChildren(entry);
		if (pair[1].IsNull()) {
			throw InvalidInputException("option '%s' is NULL", pair[0].ToString());
		}
		pairs.push_back({StringValue::Get(pair[0]), StringValue::Get(pair[1])});
	}
	return pairs;
}

Value ToValue(const Pairs &pairs) {
	vector<Value> keys, values;
	for (auto &pair : pairs) {
		keys.emplace_back(string(pair.key));
		values.emplace_back(string(pair.value));
	}
	return Value::MAP(LogicalType::VARCHAR, LogicalType::VARCHAR, std::move(keys), std::move(values));
}

static rust::Vec<rust::String> ToNames(const Value &value) {
	rust::Vec<rust::String> names;
	if (value.type().id() == LogicalTypeId::VARCHAR) {
		for (auto &name : StringUtil::Split(StringValue::Get(value), ',')) {
			StringUtil::Trim(name);
			names.push_back(name);
		}
	} else if (value.type().id() == LogicalTypeId::LIST) {
		for (auto &name : ListValue::GetChildren(value)) {
			names.push_back(name.ToString());
		}
	} else {
		throw InvalidInputException("%s names no column", value.ToString());
	}
	return names;
}

static LogicalType TypeToRead(Kind kind, const LogicalType &given) {
	switch (kind) {
	case Kind::Text:
	case Kind::Path:
		return LogicalType::VARCHAR;
	case Kind::Flag:
		return LogicalType::BOOLEAN;
	default:
		break;
	}
	if (kind == Kind::Integer || given.IsIntegral()) {
		return LogicalType::BIGINT;
	}
	auto is_time = given.id() == LogicalTypeId::TIME || given.id() == LogicalTypeId::TIMESTAMP_TZ_NS;
	auto is_moment = given.id() == LogicalTypeId::VARCHAR ? kind == Kind::Moment : given.IsTemporal() && !is_time;
	return is_moment ? LogicalType::TIMESTAMP_TZ : given;
}

static void Read(ClientContext &context, Kind kind, const Value &value, paimon::Argument &argument) {
	if (kind == Kind::Options) {
		argument.options = ToPairs(context, value);
		return;
	}
	if (kind == Kind::Names) {
		argument.names = ToNames(value);
		return;
	}
	auto typed = value.CastAs(context, TypeToRead(kind, value.type()));
	if (kind == Kind::Path) {
		typed = Value(FileSystem::GetFileSystem(context).ExpandPath(StringValue::Get(typed)));
	}
	auto constant = ToConstant(typed);
	if (!constant) {
		throw InvalidInputException("it must be text, a number, a Boolean or a timestamp");
	}
	argument.constant = std::move(*constant);
}

void AddArgument(ClientContext &context, rust::Vec<paimon::Argument> &arguments, const paimon::Parameter &parameter,
                 const Value &value) {
	if (value.IsNull()) {
		return;
	}
	paimon::Argument argument {parameter.name, Whole(ConstantKind::Null, 0), {}, {}};
	try {
		Read(context, parameter.kind, value, argument);
	} catch (std::exception &error) {
		throw InvalidInputException("argument `%s`: %s", string(parameter.name), ErrorData(error).RawMessage());
	}
	arguments.push_back(std::move(argument));
}

ArrowColumns::ArrowColumns(ClientContext &context, const vector<string> &names, const vector<LogicalType> &types)
    : properties("UTC", ArrowOffsetSize::REGULAR, false, true, false, ArrowFormatVersion::V1_4, &context) {
	for (idx_t column = 0; column < types.size(); column++) {
		for (auto foreign : {LogicalTypeId::TIME_TZ, LogicalTypeId::INTERVAL, LogicalTypeId::UHUGEINT,
		                     LogicalTypeId::BIGNUM, LogicalTypeId::BIT, LogicalTypeId::UNION, LogicalTypeId::VARIANT,
		                     LogicalTypeId::GEOMETRY}) {
			if (TypeVisitor::Contains(types[column], foreign)) {
				throw NotImplementedException("column `%s`: Paimon has no type for %s; cast it", names[column],
				                              LogicalTypeIdToString(foreign));
			}
		}
	}
	ArrowConverter::ToArrowSchema(&schema.arrow_schema, types, names, properties);
}

} // namespace duckdb
