package reference;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonNull;
import com.google.gson.JsonPrimitive;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.format.DateTimeFormatter;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import org.apache.paimon.data.BinaryString;
import org.apache.paimon.data.BlobData;
import org.apache.paimon.data.DataGetters;
import org.apache.paimon.data.Decimal;
import org.apache.paimon.data.GenericArray;
import org.apache.paimon.data.GenericMap;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.data.InternalArray;
import org.apache.paimon.data.InternalMap;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.data.Timestamp;
import org.apache.paimon.data.variant.GenericVariant;
import org.apache.paimon.types.ArrayType;
import org.apache.paimon.types.DataType;
import org.apache.paimon.types.DataTypeChecks;
import org.apache.paimon.types.DataTypes;
import org.apache.paimon.types.DecimalType;
import org.apache.paimon.types.MapType;
import org.apache.paimon.types.MultisetType;
import org.apache.paimon.types.RowType;

/** Paimon's values to and from the JSON spelling of docs/testing.md. */
final class Values {
    private static final long NANOS_PER_MILLI = 1_000_000;

    private Values() {}

    static GenericRow row(RowType type, List<JsonElement> values) {
        if (values.size() != type.getFieldCount()) {
            throw new IllegalArgumentException(values + " does not fit " + type);
        }
        var row = new GenericRow(values.size());
        for (int i = 0; i < values.size(); i++) {
            row.setField(i, parse(type.getTypeAt(i), values.get(i)));
        }
        return row;
    }

    static Object parse(DataType type, JsonElement json) {
        if (json.isJsonNull()) {
            return null;
        }
        if (json.isJsonArray()) {
            return parseNested(type, json.getAsJsonArray().asList());
        }
        String text = json.getAsString();
        return switch (type.getTypeRoot()) {
            case BOOLEAN -> Boolean.valueOf(text);
            case TINYINT -> Byte.valueOf(text);
            case SMALLINT -> Short.valueOf(text);
            case INTEGER -> Integer.valueOf(text);
            case BIGINT -> Long.valueOf(text);
            case FLOAT -> Float.valueOf(text);
            case DOUBLE -> Double.valueOf(text);
            case DECIMAL -> {
                var decimal = (DecimalType) type;
                yield Decimal.fromBigDecimal(
                        json.getAsBigDecimal(), decimal.getPrecision(), decimal.getScale());
            }
            case CHAR, VARCHAR -> BinaryString.fromString(text);
            case BINARY, VARBINARY -> HexFormat.of().parseHex(text);
            case BLOB -> new BlobData(HexFormat.of().parseHex(text));
            case VARIANT -> GenericVariant.fromJson(text);
            case DATE -> (int) LocalDate.parse(text).toEpochDay();
            case TIME_WITHOUT_TIME_ZONE ->
                    (int) (LocalTime.parse(text).toNanoOfDay() / NANOS_PER_MILLI);
            case TIMESTAMP_WITHOUT_TIME_ZONE, TIMESTAMP_WITH_LOCAL_TIME_ZONE ->
                    Timestamp.fromLocalDateTime(LocalDateTime.parse(text.replace(' ', 'T')));
            default -> throw new IllegalArgumentException(json + " is not a " + type);
        };
    }

    private static Object parseNested(DataType type, List<JsonElement> items) {
        if (type instanceof RowType row) {
            return row(row, items);
        }
        if (type instanceof ArrayType array) {
            DataType element = array.getElementType();
            return new GenericArray(items.stream().map(item -> parse(element, item)).toArray());
        }
        MapType map = asMap(type);
        var entries = new LinkedHashMap<Object, Object>();
        for (JsonElement item : items) {
            JsonArray pair = item.getAsJsonArray();
            entries.put(
                    parse(map.getKeyType(), pair.get(0)), parse(map.getValueType(), pair.get(1)));
        }
        return new GenericMap(entries);
    }

    static JsonArray print(RowType type, InternalRow row) {
        var values = new JsonArray();
        for (int i = 0; i < type.getFieldCount(); i++) {
            values.add(print(type.getTypeAt(i), row, i));
        }
        return values;
    }

    static JsonElement print(DataType type, DataGetters from, int at) {
        if (from.isNullAt(at)) {
            return JsonNull.INSTANCE;
        }
        // A decimal that overflows its column's later type is null, although isNullAt denies it.
        if (type instanceof DecimalType decimal
                && from.getDecimal(at, decimal.getPrecision(), decimal.getScale()) == null) {
            return JsonNull.INSTANCE;
        }
        return switch (type.getTypeRoot()) {
            case BOOLEAN -> new JsonPrimitive(from.getBoolean(at));
            case TINYINT -> new JsonPrimitive(from.getByte(at));
            case SMALLINT -> new JsonPrimitive(from.getShort(at));
            case INTEGER -> new JsonPrimitive(from.getInt(at));
            case BIGINT -> new JsonPrimitive(from.getLong(at));
            case ROW -> print((RowType) type, from.getRow(at, ((RowType) type).getFieldCount()));
            case ARRAY -> printArray(((ArrayType) type).getElementType(), from.getArray(at));
            case MAP, MULTISET -> printMap(asMap(type), from.getMap(at));
            default -> new JsonPrimitive(text(type, from, at));
        };
    }

    private static String text(DataType type, DataGetters from, int at) {
        return switch (type.getTypeRoot()) {
            case FLOAT -> Float.toString(from.getFloat(at));
            case DOUBLE -> Double.toString(from.getDouble(at));
            case DECIMAL -> {
                var decimal = (DecimalType) type;
                yield from.getDecimal(at, decimal.getPrecision(), decimal.getScale())
                        .toBigDecimal()
                        .toPlainString();
            }
            case CHAR, VARCHAR -> from.getString(at).toString();
            case BINARY, VARBINARY -> HexFormat.of().formatHex(from.getBinary(at));
            case DATE -> LocalDate.ofEpochDay(from.getInt(at)).toString();
            case TIME_WITHOUT_TIME_ZONE ->
                    LocalTime.ofNanoOfDay(from.getInt(at) * NANOS_PER_MILLI)
                            .format(DateTimeFormatter.ISO_LOCAL_TIME);
            case TIMESTAMP_WITHOUT_TIME_ZONE, TIMESTAMP_WITH_LOCAL_TIME_ZONE ->
                    from.getTimestamp(at, DataTypeChecks.getPrecision(type))
                            .toLocalDateTime()
                            .format(DateTimeFormatter.ISO_LOCAL_DATE_TIME)
                            .replace('T', ' ');
            default -> throw new IllegalArgumentException("cannot print a " + type);
        };
    }

    private static JsonArray printArray(DataType element, InternalArray array) {
        var items = new JsonArray();
        for (int i = 0; i < array.size(); i++) {
            items.add(print(element, array, i));
        }
        return items;
    }

    private static JsonArray printMap(MapType type, InternalMap map) {
        var pairs = new JsonArray();
        InternalArray keys = map.keyArray();
        InternalArray values = map.valueArray();
        for (int i = 0; i < map.size(); i++) {
            var pair = new JsonArray();
            pair.add(print(type.getKeyType(), keys, i));
            pair.add(print(type.getValueType(), values, i));
            pairs.add(pair);
        }
        return pairs;
    }

    private static MapType asMap(DataType type) {
        return type instanceof MultisetType multiset
                ? DataTypes.MAP(multiset.getElementType(), DataTypes.INT())
                : (MapType) type;
    }
}
