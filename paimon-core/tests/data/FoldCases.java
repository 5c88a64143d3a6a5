import java.math.BigDecimal;
import java.util.*;
import java.util.stream.*;
import org.apache.paimon.KeyValue;
import org.apache.paimon.data.*;
import org.apache.paimon.mergetree.compact.*;
import org.apache.paimon.mergetree.compact.aggregate.AggregateMergeFunction;
import org.apache.paimon.options.Options;
import org.apache.paimon.types.*;
import org.apache.paimon.utils.*;

/**
 * Feeds random records to Java Paimon's merge functions and prints them with the results.
 *
 * <p>With paimon-bundle 2.1.0 and its dependencies on the class path:
 * {@code java FoldCases.java 60 | gzip -9n > fold-cases.jsonl.gz}. The argument is the number of
 * keys for each table. Each line is a table, or one key of the table above it.
 */
public class FoldCases {
    static final Random RANDOM = new Random(1);
    static final DataType INT = DataTypes.INT(), TEXT = DataTypes.STRING();
    static final DataType ITEM = DataTypes.ROW(
            DataTypes.FIELD(101, "id", INT), DataTypes.FIELD(102, "n", INT), DataTypes.FIELD(103, "t", TEXT));
    static final DataType ITEMS = DataTypes.ARRAY(ITEM), INTS = DataTypes.ARRAY(INT);

    /** Options are separated by ';'. A name that starts with "set" has no fixed element order. */
    record Column(String name, DataType type, String function, String options) {}

    static Column column(String name, DataType type, String function, String... options) {
        return new Column(name, type, function, String.join(";", options));
    }

    static final List<Column> RETRACTING = List.of(
            column("plain", TEXT, null),
            column("last", INT, "last_value"),
            column("known", INT, "last_non_null_value"),
            column("sum", DataTypes.BIGINT(), "sum"),
            column("sum_float", DataTypes.FLOAT(), "sum"),
            column("sum_narrow", DataTypes.DECIMAL(10, 2), "sum"),
            column("sum_wide", DataTypes.DECIMAL(20, 17), "sum"),
            column("product_double", DataTypes.DOUBLE(), "product"),
            column("list", INTS, "collect"),
            column("set", INTS, "collect", "distinct=true"),
            column("set_items", ITEMS, "collect", "distinct=true"),
            column("map", DataTypes.MAP(TEXT, INT), "merge_map"),
            column("items", ITEMS, "nested_update"),
            column("few_items", ITEMS, "nested_update", "count-limit=3"),
            column("set_keyed", ITEMS, "nested_update", "nested-key=id"),
            column("set_no_nulls", ITEMS, "nested_update", "nested-key=id,t", "nested-key-null-strategy=ignore"));

    static final List<Column> OTHERS = List.of(
            column("first", INT, "first_value"),
            column("first_known", INT, "first_non_null_value"),
            column("min", DataTypes.DOUBLE(), "min"),
            column("max", TEXT, "max"),
            column("max_bytes", DataTypes.BYTES(), "max"),
            column("max_float", DataTypes.FLOAT(), "max"),
            column("all", DataTypes.BOOLEAN(), "bool_and"),
            column("any", DataTypes.BOOLEAN(), "bool_or"),
            column("product", DataTypes.BIGINT(), "product"),
            column("product_decimal", DataTypes.DECIMAL(8, 2), "product"),
            column("joined", TEXT, "listagg"),
            column("joined_once", TEXT, "listagg", "distinct=true"),
            column("joined_tight", TEXT, "listagg", "distinct=true", "list-agg-delimiter="),
            column("more", INTS, "collect"),
            column("timed", DataTypes.MAP(INT, ITEM), "merge_map_with_keytime"),
            column("set_newest", ITEMS, "nested_update", "nested-key=id", "nested-sequence-field=n,t"),
            column("set_patched", ITEMS, "nested_partial_update", "nested-key=id"));

    public static void main(String[] arguments) throws Exception {
        int keys = Integer.parseInt(arguments[0]);
        String aggregation = "merge-engine=aggregation", partial = "merge-engine=partial-update";
        List<Column> all = Stream.concat(RETRACTING.stream(), OTHERS.stream()).toList();
        List<Column> tolerant = Stream.concat(RETRACTING.stream(), OTHERS.stream()
                .map(c -> column(c.name, c.type, c.function, c.options, "ignore-retract=true"))).toList();
        table(keys, "0123", tolerant, aggregation);
        table(keys, "0023", all, aggregation, "aggregation.remove-record-on-delete=true");
        table(keys, "0123", List.of(column("s", INT, null), column("n", INT, null)),
                aggregation, "sequence.field=s", "fields.default-aggregate-function=sum");
        for (Column risky : List.of(
                column("v", DataTypes.TINYINT(), "sum"),
                column("v", DataTypes.TINYINT(), "product"),
                column("v", DataTypes.TINYINT(), "sum", "sum.fail-on-overflow=true"),
                column("v", DataTypes.TINYINT(), "product", "product.fail-on-overflow=true"),
                column("v", DataTypes.DECIMAL(12, 3), "product"),
                column("v", INT, "max"),
                column("set", ITEMS, "nested_update", "nested-key=id", "count-limit=2"),
                column("set", ITEMS, "nested_update", "nested-key=id", "nested-key-null-strategy=error"))) {
            table(keys, "00021", List.of(risky), aggregation);
        }
        table(keys, "0", List.of(
                column("rbm32", DataTypes.BYTES(), "rbm32"), column("rbm64", DataTypes.BYTES(), "rbm64")), aggregation);

        List<Column> plain = Stream.of("g", "h", "i", "a", "b", "c").map(n -> column(n, INT, null)).toList();
        String one = "fields.g.sequence-group=a", two = "fields.i,h.sequence-group=b";
        table(keys, "000000223", plain, partial);
        table(keys, "0123", plain, partial, "partial-update.remove-record-on-delete=true");
        table(keys, "0123", plain, partial, one, two);
        table(keys, "0123", plain, partial, one, two, "partial-update.remove-record-on-sequence-group=h");
        for (List<Column> columns : List.of(all, tolerant)) {
            String names = columns.stream().map(Column::name).collect(Collectors.joining(","));
            List<Column> ordered = new ArrayList<>(columns);
            ordered.add(5, column("g", DataTypes.DOUBLE(), null));
            table(keys, columns == all ? "02" : "00123", ordered, partial, "fields.g.sequence-group=" + names,
                    "partial-update.remove-record-on-sequence-group=g");
        }
    }

    static void table(int keys, String kinds, List<Column> columns, String... tableOptions) throws Exception {
        Map<String, String> options = new TreeMap<>();
        RowType.Builder builder = RowType.builder().field("k", INT.notNull());
        List<String> pairs = new ArrayList<>(List.of(tableOptions));
        for (Column column : columns) {
            builder.field(column.name, column.type);
            String own = column.options + (column.function == null ? "" : ";aggregate-function=" + column.function);
            Stream.of(own.split(";")).filter(o -> !o.isEmpty()).forEach(o -> pairs.add("fields." + column.name + "." + o));
        }
        pairs.stream().map(pair -> pair.split("=", 2)).forEach(pair -> options.put(pair[0], pair[1]));
        RowType type = builder.build();
        MergeFunction<KeyValue> function = (options.get("merge-engine").equals("aggregation")
                ? AggregateMergeFunction.factory(new Options(options), type, List.of("k"))
                : PartialUpdateMergeFunction.factory(new Options(options), type, List.of("k"))).create();
        System.out.println("{\"type\":\"" + type.asSQLString() + "\",\"options\":"
                + JsonSerdeUtil.toFlatJson(options) + "}");
        for (int key = 0; key < keys; key++) {
            List<KeyValue> records = new ArrayList<>();
            for (int count = 1 + RANDOM.nextInt(5); records.size() < count; ) {
                GenericRow row = new GenericRow(type.getFieldCount());
                row.setField(0, key);
                for (int i = 1; i < row.getFieldCount(); i++) {
                    row.setField(i, random(type.getTypeAt(i), type.getFieldNames().get(i)));
                }
                RowKind kind = RowKind.fromByteValue((byte) (kinds.charAt(RANDOM.nextInt(kinds.length())) - '0'));
                records.add(new KeyValue().replace(GenericRow.of(key), records.size(), kind, row));
            }
            String input = list(records.stream().map(record -> json(record, type))), result;
            try {
                function.reset();
                records.forEach(function::add);
                result = json(function.getResult(), type);
            } catch (RuntimeException e) {
                // Where Java gives up on an endless decimal quotient, this project rounds it.
                if (String.valueOf(e.getMessage()).startsWith("Non-terminating")) continue;
                result = "null";
            }
            System.out.println("{\"records\":" + input + ",\"result\":" + result + "}");
        }
    }

    static Object any(Object... choices) {
        return choices[RANDOM.nextInt(choices.length)];
    }

    static Object random(DataType type, String name) throws Exception {
        if (type.isNullable() && RANDOM.nextInt(5) == 0) return null;
        switch (type.getTypeRoot()) {
            case BOOLEAN: return RANDOM.nextBoolean();
            case TINYINT: return ((Integer) any(-128, -1, 0, 2, 3, 7, 100)).byteValue();
            case INTEGER: return RANDOM.nextInt(4);
            case BIGINT: return RANDOM.nextInt(19) - 9L;
            case FLOAT: return any(0f, -0f, 0.1f, -2.5f, 1e10f, Float.NaN);
            case DOUBLE: return any(0d, -0d, 0.1, -2.5, 3d, Double.NaN);
            case DECIMAL:
                DecimalType decimal = (DecimalType) type;
                BigDecimal value = new BigDecimal((String) any("0.05", "-0.5", "1.25", "8", "-800", "640.1"));
                return Decimal.fromBigDecimal(value, decimal.getPrecision(), decimal.getScale());
            case VARCHAR:
                return BinaryString.fromString((String) any("a", "b", "a,c,", "b d", "", " ", "\u00a0", "\uff21", "\ud83d\ude00"));
            case VARBINARY: return name.startsWith("rbm") ? bitmap(name) : new byte[] {(byte) RANDOM.nextInt()};
            case ARRAY:
                Object[] elements = new Object[RANDOM.nextInt(4)];
                // Java fails to compare a null with a ROW.
                DataType element = ((ArrayType) type).getElementType().copy(!name.equals("set_items"));
                for (int i = 0; i < elements.length; i++) elements[i] = random(element, "");
                return new GenericArray(elements);
            case MAP:
                Map<Object, Object> map = new HashMap<>();
                for (int i = RANDOM.nextInt(4); i > 0; i--) {
                    map.put(random(((MapType) type).getKeyType().notNull(), ""), random(((MapType) type).getValueType(), ""));
                }
                return new GenericMap(map);
            default: return GenericRow.of(random(INT, ""), random(INT, ""), random(TEXT, ""));
        }
    }

    /** Has every form of container and, with 64 bits, every size of tree node. */
    static byte[] bitmap(String name) throws Exception {
        RoaringBitmap32 narrow = new RoaringBitmap32();
        RoaringBitmap64 wide = new RoaringBitmap64();
        int shift = (Integer) any(16, 16, 24, 56);
        for (int containers = (Integer) any(0, 1, 1, 2, 5, 14, 60); containers > 0; containers--) {
            long high = (long) RANDOM.nextInt(containers < 3 ? 2 : 256) << shift;
            int count = RANDOM.nextInt(40) == 0 ? 5000 : 1 + RANDOM.nextInt(4), step = 1 + RANDOM.nextInt(2);
            for (int low = RANDOM.nextInt(12); count > 0; count--, low += step) {
                narrow.add((int) (high + low));
                wide.add(high + low);
            }
        }
        return name.equals("rbm32") ? narrow.serialize() : wide.serialize();
    }

    static String list(Stream<String> items) {
        return items.collect(Collectors.joining(",", "[", "]"));
    }

    static String json(KeyValue record, RowType type) {
        return "[\"" + record.valueKind().shortString() + "\"," + json(record.value(), (DataType) type) + "]";
    }

    static String element(DataGetters values, int index, DataType type) {
        return json(InternalRowUtils.get(values, index, type), type);
    }

    /** Floats are their bits, decimals unscaled text, bytes hexadecimal, and maps lists of pairs. */
    static String json(Object value, DataType type) {
        if (value instanceof Float number) return "" + Float.floatToIntBits(number);
        if (value instanceof Double number) return "" + Double.doubleToLongBits(number);
        if (value instanceof Decimal number) return "\"" + number.toBigDecimal().unscaledValue() + "\"";
        if (value instanceof byte[] bytes) return "\"" + HexFormat.of().formatHex(bytes) + "\"";
        if (value instanceof BinaryString text) {
            return text.toString().chars().mapToObj(c -> c < 128 ? "" + (char) c : "\\u%04x".formatted(c))
                    .collect(Collectors.joining("", "\"", "\""));
        }
        if (value instanceof InternalArray array) {
            return list(IntStream.range(0, array.size()).mapToObj(i -> element(array, i, ((ArrayType) type).getElementType())));
        }
        if (value instanceof InternalMap map) {
            return list(IntStream.range(0, map.size()).mapToObj(i -> list(Stream.of(
                    element(map.keyArray(), i, ((MapType) type).getKeyType()),
                    element(map.valueArray(), i, ((MapType) type).getValueType())))));
        }
        if (value instanceof InternalRow row) {
            return list(IntStream.range(0, row.getFieldCount()).mapToObj(i -> element(row, i, ((RowType) type).getTypeAt(i))));
        }
        return String.valueOf(value);
    }
}
