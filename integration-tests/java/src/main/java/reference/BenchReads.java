package reference;

import com.google.gson.Gson;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.apache.paimon.data.BinaryString;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.predicate.PredicateBuilder;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.source.ReadBuilder;
import org.apache.paimon.table.source.Split;
import org.apache.paimon.types.DataType;
import org.apache.paimon.types.DataTypeRoot;
import org.apache.paimon.types.RowType;

/** The benchmark's reads. */
final class BenchReads {
    private BenchReads() {}

    /** The timed pass only gets each field. A second one hashes every byte for the model. */
    static void scan(FileStoreTable table, Bench.Answer answer) throws Exception {
        RowType type = table.rowType();
        List<Digest> timed =
                answer.time(() -> read(table.newReadBuilder(), () -> new Digest(type, false)));
        List<Digest> checked = read(table.newReadBuilder(), () -> new Digest(type, true));
        if (!Digest.total(timed).get("rows").equals(Digest.total(checked).get("rows"))) {
            throw new IllegalStateException("two scans gave different numbers of rows");
        }
        answer.json.add("digest", Digest.total(checked));
    }

    static void sum(FileStoreTable table, Bench.Answer answer) throws Exception {
        ReadBuilder builder =
                table.newReadBuilder().withReadType(table.rowType().project("amount", "status"));
        var total = new HashMap<String, Double>();
        for (Sums part : answer.time(() -> read(builder, Sums::new))) {
            part.byStatus.forEach((key, sum) -> total.merge(key.toString(), sum[0], Double::sum));
        }
        answer.json.add("sums", new Gson().toJsonTree(total));
    }

    /** A scan with a filter on the key, which is what a query by key runs. */
    static void lookup(FileStoreTable table, List<JsonElement> keys, Bench.Answer answer)
            throws Exception {
        var digest = new Digest(table.rowType(), true);
        for (JsonElement key : keys) {
            var byKey = new PredicateBuilder(table.rowType()).equal(0, key.getAsLong());
            answer.time(
                    () -> {
                        ReadBuilder builder = table.newReadBuilder().withFilter(byKey);
                        var plan = builder.newScan().plan();
                        builder.newRead().executeFilter().createReader(plan).forEachRemaining(digest);
                        return null;
                    });
        }
        answer.json.add("digest", Digest.total(List.of(digest)));
    }

    static void plan(Request request, Bench.Answer answer) throws Exception {
        List<Split> splits =
                answer.time(
                        () -> request.table().newReadBuilder().dropStats().newScan().plan().splits());
        answer.json.addProperty("planned_rows", splits.stream().mapToLong(Split::rowCount).sum());
    }

    /** Feeds each split's rows to a consumer of its own, on all cores. */
    private static <T extends Consumer<InternalRow>> List<T> read(
            ReadBuilder builder, Supplier<T> consumers) throws Exception {
        List<Split> splits = builder.newScan().plan().splits();
        return Bench.onAllCores(
                splits.size(),
                index -> {
                    T consumer = consumers.get();
                    builder.newRead().createReader(splits.get(index)).forEachRemaining(consumer);
                    return consumer;
                });
    }

    private static final class Sums implements Consumer<InternalRow> {
        final Map<BinaryString, double[]> byStatus = new HashMap<>();

        @Override
        public void accept(InternalRow row) {
            BinaryString status = row.getString(1);
            double[] sum = byStatus.get(status);
            if (sum == null) {
                sum = new double[1];
                byStatus.put(status.copy(), sum);
            }
            sum[0] += row.getDouble(0);
        }
    }

    /** The checksum of benchmarks/src/data/digest.rs. */
    private static final class Digest implements Consumer<InternalRow> {
        private final DataTypeRoot[] types;
        private final boolean wholeStrings;
        private long rows;
        private long hash;

        Digest(RowType type, boolean wholeStrings) {
            types = type.getFieldTypes().stream().map(DataType::getTypeRoot).toArray(DataTypeRoot[]::new);
            this.wholeStrings = wholeStrings;
        }

        static JsonObject total(List<Digest> parts) {
            var json = new JsonObject();
            json.addProperty("rows", parts.stream().mapToLong(part -> part.rows).sum());
            json.addProperty("hash", parts.stream().mapToLong(part -> part.hash).sum());
            return json;
        }

        @Override
        public void accept(InternalRow row) {
            long rowHash = 0;
            for (int column = 0; column < types.length; column++) {
                long value = row.isNullAt(column) ? Long.MIN_VALUE : value(row, column);
                rowHash = Long.rotateLeft((rowHash + value) * 0x2545F4914F6CDD1DL, 29);
            }
            rows++;
            hash += rowHash;
        }

        private long value(InternalRow row, int column) {
            return switch (types[column]) {
                case INTEGER -> row.getInt(column);
                case BIGINT -> row.getLong(column);
                case DOUBLE -> Double.doubleToRawLongBits(row.getDouble(column));
                case TIMESTAMP_WITHOUT_TIME_ZONE -> row.getTimestamp(column, 6).toMicros();
                case VARCHAR -> text(row.getString(column));
                default -> throw new IllegalArgumentException("no digest for " + types[column]);
            };
        }

        private long text(BinaryString text) {
            if (!wholeStrings) {
                return text.getSizeInBytes();
            }
            long textHash = 1;
            for (int i = 0; i < text.getSizeInBytes(); i++) {
                textHash = textHash * 31 + (text.byteAt(i) & 0xFF);
            }
            return textHash;
        }
    }
}
