package reference;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.function.Consumer;
import org.apache.paimon.predicate.Predicate;
import org.apache.paimon.predicate.PredicateBuilder;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.Table;
import org.apache.paimon.table.source.ReadBuilder;
import org.apache.paimon.table.source.StreamTableScan;
import org.apache.paimon.types.DataType;
import org.apache.paimon.types.RowType;

/** Dumps tables, pushing projection and filter down so that Paimon relies on the statistics. */
final class Reads {
    private Reads() {}

    static void read(Request request, Consumer<JsonElement> output) throws Exception {
        Table table = request.anyTable();
        List<String> names = table.rowType().getFieldNames();
        List<String> shown = request.has("columns") ? request.texts("columns") : names;
        List<JsonElement> filter = request.list("filter");

        var needed = new LinkedHashSet<>(shown);
        for (JsonElement conjunction : filter) {
            for (JsonElement test : conjunction.getAsJsonArray()) {
                needed.add(test.getAsJsonObject().get("column").getAsString());
            }
        }
        int[] projection = needed.stream().mapToInt(names::indexOf).toArray();
        RowType type = table.rowType().project(projection);

        ReadBuilder builder = table.newReadBuilder();
        if (request.has("columns")) {
            builder = builder.withProjection(projection);
        }
        if (!filter.isEmpty()) {
            builder = builder.withFilter(predicate(table.rowType(), filter));
        }
        // A pushed filter only prunes.
        Predicate exact = filter.isEmpty() ? null : predicate(type, filter);
        try (var reader = builder.newRead().createReader(builder.newScan().plan())) {
            reader.forEachRemaining(
                    row -> {
                        if (exact == null || exact.test(row)) {
                            var values = new JsonArray();
                            for (int i = 0; i < shown.size(); i++) {
                                values.add(Values.print(type.getTypeAt(i), row, i));
                            }
                            output.accept(values);
                        }
                    });
        }
    }

    /** What a streaming job that has consumed snapshot {@code after} is sent, kinds first. */
    static void changelog(Request request, Consumer<JsonElement> output) throws Exception {
        FileStoreTable table = request.table();
        Long latest = table.snapshotManager().latestSnapshotId();
        ReadBuilder builder = table.newReadBuilder();
        StreamTableScan scan = builder.newStreamScan();
        scan.restore(Long.parseLong(request.text("after")) + 1);
        while (latest != null && scan.checkpoint() <= latest) {
            try (var reader = builder.newRead().createReader(scan.plan())) {
                reader.forEachRemaining(
                        row -> {
                            var change = new JsonArray();
                            change.add(row.getRowKind().shortString());
                            change.addAll(Values.print(table.rowType(), row));
                            output.accept(change);
                        });
            }
        }
    }

    /** A filter is a list of alternatives, each a list of tests that must all hold. */
    private static Predicate predicate(RowType type, List<JsonElement> filter) {
        var alternatives = new ArrayList<Predicate>();
        for (JsonElement conjunction : filter) {
            var tests = new ArrayList<Predicate>();
            conjunction.getAsJsonArray().forEach(t -> tests.add(test(type, t.getAsJsonObject())));
            alternatives.add(PredicateBuilder.and(tests));
        }
        return PredicateBuilder.or(alternatives);
    }

    private static Predicate test(RowType type, JsonObject test) {
        int column = type.getFieldIndex(test.get("column").getAsString());
        DataType columnType = type.getTypeAt(column);
        var values = new ArrayList<Object>();
        test.getAsJsonArray("values").forEach(value -> values.add(Values.parse(columnType, value)));
        var builder = new PredicateBuilder(type);
        return switch (test.get("operator").getAsString()) {
            case "=" -> builder.equal(column, values.get(0));
            case "!=" -> builder.notEqual(column, values.get(0));
            case "<" -> builder.lessThan(column, values.get(0));
            case "<=" -> builder.lessOrEqual(column, values.get(0));
            case ">" -> builder.greaterThan(column, values.get(0));
            case ">=" -> builder.greaterOrEqual(column, values.get(0));
            case "in" -> builder.in(column, values);
            case "not in" -> builder.notIn(column, values);
            case "is null" -> builder.isNull(column);
            case "is not null" -> builder.isNotNull(column);
            case "starts with" -> builder.startsWith(column, values.get(0));
            default -> throw new IllegalArgumentException("unknown operator in " + test);
        };
    }
}
