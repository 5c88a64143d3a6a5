package reference;

import com.google.gson.JsonArray;
import com.google.gson.JsonObject;
import java.util.HashSet;
import java.util.Set;
import org.apache.paimon.Snapshot;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.table.BucketMode;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.sink.RowKeyExtractor;
import org.apache.paimon.table.source.DataSplit;

/** Where a table's rows lie, as Java sees it. */
final class Layout {
    private Layout() {}

    static JsonArray files(FileStoreTable table) {
        var files = new JsonArray();
        var paths = table.store().pathFactory();
        for (var entry : table.store().newScan().plan().files()) {
            var file = new JsonObject();
            file.addProperty("partition", paths.getPartitionString(entry.partition()));
            file.addProperty("bucket", entry.bucket());
            file.addProperty("level", entry.level());
            file.addProperty("rows", entry.file().rowCount());
            file.addProperty("bytes", entry.file().fileSize());
            file.addProperty("name", entry.fileName());
            files.add(file);
        }
        return files;
    }

    static JsonArray snapshots(FileStoreTable table) throws Exception {
        var snapshots = new JsonArray();
        for (var all = table.snapshotManager().snapshots(); all.hasNext(); ) {
            Snapshot next = all.next();
            var snapshot = new JsonObject();
            snapshot.addProperty("id", next.id());
            snapshot.addProperty("kind", next.commitKind().name());
            snapshots.add(snapshot);
        }
        return snapshots;
    }

    /**
     * Fails unless every row is where Java would send its next version. A misplaced row reads well
     * until then, and turns into a duplicate afterwards.
     */
    static void verify(FileStoreTable table) throws Exception {
        var builder = table.newReadBuilder();
        RowKeyExtractor keys = table.createRowKeyExtractor();
        for (var planned : builder.newScan().plan().splits()) {
            var split = (DataSplit) planned;
            boolean dynamic = table.bucketMode() == BucketMode.HASH_DYNAMIC;
            // Files that await rescaling were laid out for another count.
            boolean fixed =
                    table.bucketMode() == BucketMode.HASH_FIXED
                            && split.totalBuckets() == table.coreOptions().bucket();
            Set<Integer> hashes = dynamic ? hashIndex(table, split) : Set.of();
            try (var reader = builder.newRead().createReader(split)) {
                reader.forEachRemaining(
                        row -> {
                            keys.setRecord(row);
                            if (!keys.partition().equals(split.partition())) {
                                throw misplaced(table, row, "has other partition bytes", split);
                            }
                            if (fixed && keys.bucket() != split.bucket()) {
                                throw misplaced(table, row, "hashes to " + keys.bucket(), split);
                            }
                            if (dynamic && !hashes.contains(keys.trimmedPrimaryKey().hashCode())) {
                                throw misplaced(table, row, "is not in the hash index", split);
                            }
                        });
            }
        }
        long rows = 0;
        for (var entry : table.store().newScan().plan().files()) {
            rows += entry.file().rowCount();
        }
        long recorded = table.latestSnapshot().map(Snapshot::totalRecordCount).orElse(0L);
        if (rows != recorded) {
            throw new IllegalStateException(
                    "the files hold " + rows + " rows, but the snapshot records " + recorded);
        }
    }

    private static Set<Integer> hashIndex(FileStoreTable table, DataSplit split) throws Exception {
        var handler = table.store().newIndexFileHandler();
        var snapshot = table.snapshot(split.snapshotId());
        var file = handler.scanHashIndex(snapshot, split.partition(), split.bucket());
        var index = handler.hashIndex(split.partition(), split.bucket());
        return file.isEmpty() ? Set.of() : new HashSet<>(index.readList(file.get()));
    }

    private static IllegalStateException misplaced(
            FileStoreTable table, InternalRow row, String fault, DataSplit split) {
        return new IllegalStateException(
                Values.print(table.rowType(), row) + " in " + split.bucketPath() + " " + fault);
    }
}
