package reference;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import org.apache.paimon.operation.LocalOrphanFilesClean;
import org.apache.paimon.schema.SchemaChange;
import org.apache.paimon.schema.SchemaChange.Move;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.source.ReadBuilder;
import org.apache.paimon.table.source.StreamTableScan;

/** Changes columns, consumes, and looks for orphans. */
final class Upkeep {
    private Upkeep() {}

    static JsonElement serve(Request request) throws Exception {
        String[] words = request.text("words").split(" ", 3);
        var answer = new JsonArray();
        switch (words[0]) {
            case "consume" -> consume(request.table(), answer);
            case "orphans" ->
                    new LocalOrphanFilesClean(request.table(), System.currentTimeMillis(), true)
                            .clean()
                            .getDeletedFilesPath()
                            .forEach(path -> answer.add(path.getName()));
            default -> request.catalog.alterTable(request.name(), change(words), false);
        }
        return answer;
    }

    private static SchemaChange change(String[] words) {
        String[] path = words[1].split("\\.");
        return switch (words[0]) {
            case "add" -> SchemaChange.addColumn(path, Definitions.type(words[2]), null, null);
            case "drop" -> SchemaChange.dropColumn(path);
            case "rename" -> SchemaChange.renameColumn(path, words[2]);
            case "type" -> SchemaChange.updateColumnType(path, Definitions.type(words[2]), true);
            case "nullable" -> SchemaChange.updateColumnNullability(path, words[2].equals("true"));
            case "after" -> SchemaChange.updateColumnPosition(Move.after(words[1], words[2]));
            default -> throw new IllegalArgumentException("unknown change " + words[0]);
        };
    }

    /** Streams until it has caught up, and stores its progress. A change is its kind and values. */
    private static void consume(FileStoreTable table, JsonArray changes) throws Exception {
        long latest = table.snapshotManager().latestSnapshotId();
        ReadBuilder builder = table.newReadBuilder();
        StreamTableScan scan = builder.newStreamScan();
        do {
            try (var reader = builder.newRead().createReader(scan.plan())) {
                reader.forEachRemaining(
                        row -> {
                            var values = Values.print(table.rowType(), row);
                            changes.add(row.getRowKind().shortString() + values);
                        });
            }
        } while (scan.checkpoint() <= latest);
        scan.notifyCheckpointComplete(scan.checkpoint());
    }
}
