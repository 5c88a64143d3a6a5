package reference;

import com.google.gson.JsonElement;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.paimon.append.AppendCompactCoordinator;
import org.apache.paimon.append.AppendCompactTask;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.data.serializer.InternalRowSerializer;
import org.apache.paimon.operation.BaseAppendFileStoreWrite;
import org.apache.paimon.partition.PartitionPredicate;
import org.apache.paimon.table.BucketMode;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.sink.CommitMessage;
import org.apache.paimon.types.RowKind;

/** Requests that commit. */
final class Writes {
    private Writes() {}

    static void write(Request request) throws Exception {
        FileStoreTable table = request.table();
        List<String> kinds = request.texts("kinds");
        var rows = new ArrayList<InternalRow>();
        for (JsonElement values : request.list("rows")) {
            InternalRow row = Values.row(table.rowType(), values.getAsJsonArray().asList());
            if (!kinds.isEmpty()) {
                row.setRowKind(RowKind.fromShortString(kinds.get(rows.size())));
            }
            rows.add(row);
        }
        try (var job = new Job(table, request.has("overwrite") ? request.map("overwrite") : null)) {
            job.write(rows);
            job.commit();
        }
    }

    /** Overwrites a table or partition with its own rows, laid out for another bucket count. */
    static void rescale(Request request) throws Exception {
        FileStoreTable table = request.table();
        Map<String, String> partition = request.map("partition");
        var rows = new ArrayList<InternalRow>();
        var serializer = new InternalRowSerializer(table.rowType());
        var builder = table.newReadBuilder().withPartitionFilter(partition);
        try (var reader = builder.newRead().createReader(builder.newScan().plan())) {
            reader.forEachRemaining(row -> rows.add(serializer.copy(row)));
        }
        rows.forEach(row -> row.setRowKind(RowKind.INSERT));
        var options = new HashMap<>(table.options());
        options.put("bucket", request.text("buckets"));
        try (var job = new Job(table.copy(table.schema().copy(options)), partition)) {
            job.write(rows);
            job.commit();
        }
    }

    /** What a dedicated compaction job does, so it applies to write-only tables too. */
    static void compact(Request request) throws Exception {
        FileStoreTable table = request.table().copy(Map.of("write-only", "false"));
        Map<String, String> partition = request.map("partition");
        if (table.bucketMode() == BucketMode.BUCKET_UNAWARE) {
            compactSmallFiles(table, partition);
            return;
        }
        var buckets = new LinkedHashSet<Job.Bucket>();
        var splits = table.newSnapshotReader().withPartitionFilter(partition).read().dataSplits();
        for (var split : splits) {
            buckets.add(new Job.Bucket(split.partition(), split.bucket()));
        }
        try (var job = new Job(table, null)) {
            job.compact(buckets, !request.has("minor"));
            job.commit();
        }
    }

    private static void compactSmallFiles(FileStoreTable table, Map<String, String> partition)
            throws Exception {
        PartitionPredicate chosen =
                PartitionPredicate.fromMap(
                        table.schema().logicalPartitionType(),
                        partition,
                        table.coreOptions().partitionDefaultName());
        var messages = new ArrayList<CommitMessage>();
        var write = (BaseAppendFileStoreWrite) table.store().newWrite(UUID.randomUUID().toString());
        for (AppendCompactTask task : new AppendCompactCoordinator(table, false, chosen).run()) {
            messages.add(task.doCompact(table, write));
        }
        write.close();
        try (var commit = table.newBatchWriteBuilder().newCommit()) {
            commit.commit(messages);
        }
    }
}
