package reference;

import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.paimon.CoreOptions;
import org.apache.paimon.crosspartition.GlobalIndexAssigner;
import org.apache.paimon.crosspartition.IndexBootstrap;
import org.apache.paimon.data.BinaryRow;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.data.serializer.InternalRowSerializer;
import org.apache.paimon.disk.IOManager;
import org.apache.paimon.index.BucketAssigner;
import org.apache.paimon.index.HashBucketAssigner;
import org.apache.paimon.index.SimpleHashBucketAssigner;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.sink.BatchWriteBuilder;
import org.apache.paimon.table.sink.RowPartitionKeyExtractor;
import org.apache.paimon.table.sink.SinkRecord;
import org.apache.paimon.table.sink.TableWriteImpl;

/**
 * One batch job with one task. Paimon's Java API leaves two things to the engine: choosing dynamic
 * buckets, and the full compaction that some options ask for at the end of a batch.
 */
final class Job implements AutoCloseable {
    record Bucket(BinaryRow partition, int number) {}

    private final FileStoreTable table;
    private final boolean overwrites;
    private final BatchWriteBuilder builder;
    private final IOManager scratch = IOManager.create(System.getProperty("java.io.tmpdir"));
    private final TableWriteImpl<?> write;
    private final Set<Bucket> written = new LinkedHashSet<>();

    /** {@code overwrite} holds the static partition values, or is null for a plain write. */
    Job(FileStoreTable table, Map<String, String> overwrite) {
        this.table = table;
        overwrites = overwrite != null;
        builder = table.newBatchWriteBuilder().withOverwrite(overwrite);
        write = (TableWriteImpl<?>) builder.newWrite().withIOManager(scratch);
    }

    void write(List<InternalRow> rows) throws Exception {
        switch (table.bucketMode()) {
            case HASH_DYNAMIC -> writeByHashIndex(rows);
            case KEY_DYNAMIC -> writeByGlobalIndex(rows);
            default -> {
                for (InternalRow row : rows) {
                    remember(write.writeAndReturn(row));
                }
            }
        }
        CoreOptions options = table.coreOptions();
        boolean compactsFully =
                options.changelogProducer() == CoreOptions.ChangelogProducer.FULL_COMPACTION
                        || table.options().containsKey("full-compaction.delta-commits");
        if (compactsFully && !options.writeOnly()) {
            compact(written, true);
        }
    }

    private void writeByHashIndex(List<InternalRow> rows) throws Exception {
        long target = table.coreOptions().dynamicBucketTargetRowNum();
        int most = table.coreOptions().dynamicBucketMaxBuckets();
        var index = table.store().newIndexFileHandler();
        BucketAssigner assigner =
                overwrites
                        ? new SimpleHashBucketAssigner(1, 0, target, most)
                        : new HashBucketAssigner(
                                table.snapshotManager(), "reference", index, 1, 1, 0, target, most);
        var keys = new RowPartitionKeyExtractor(table.schema());
        for (InternalRow row : rows) {
            int hash = keys.trimmedPrimaryKey(row).hashCode();
            remember(write.writeAndReturn(row, assigner.assign(keys.partition(row), hash)));
        }
    }

    private void writeByGlobalIndex(List<InternalRow> rows) throws Exception {
        record Routed(InternalRow row, int bucket) {}
        var routed = new ArrayList<Routed>();
        var serializer = new InternalRowSerializer(table.rowType());
        try (var assigner = new GlobalIndexAssigner(table);
                var keys = new IndexBootstrap(table).bootstrap(1, 0).toCloseableIterator()) {
            assigner.open(
                    0,
                    null,
                    scratch,
                    1,
                    0,
                    (row, bucket) -> routed.add(new Routed(serializer.copy(row), bucket)));
            while (keys.hasNext()) {
                assigner.bootstrapKey(keys.next());
            }
            assigner.endBoostrap(false);
            for (InternalRow row : rows) {
                assigner.processInput(row);
            }
        }
        for (Routed next : routed) {
            remember(write.writeAndReturn(next.row, next.bucket));
        }
    }

    /** The record is null if an option such as ignore-delete dropped the row. */
    private void remember(SinkRecord record) {
        if (record != null) {
            written.add(new Bucket(record.partition().copy(), record.bucket()));
        }
    }

    void compact(Collection<Bucket> buckets, boolean fully) throws Exception {
        for (Bucket bucket : buckets) {
            write.compact(bucket.partition, bucket.number, fully);
        }
    }

    void commit() throws Exception {
        try (var commit = builder.newCommit()) {
            commit.commit(write.prepareCommit());
        }
    }

    @Override
    public void close() throws Exception {
        try (scratch) {
            write.close();
        }
    }
}
