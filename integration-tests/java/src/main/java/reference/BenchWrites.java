package reference;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.paimon.CoreOptions;
import org.apache.paimon.data.BinaryRow;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.data.serializer.InternalRowSerializer;
import org.apache.paimon.disk.IOManager;
import org.apache.paimon.format.FileFormat;
import org.apache.paimon.format.FormatReaderContext;
import org.apache.paimon.fs.Path;
import org.apache.paimon.options.Options;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.sink.CommitMessage;
import org.apache.paimon.table.sink.StreamTableCommit;
import org.apache.paimon.table.sink.StreamTableWrite;
import org.apache.paimon.table.sink.StreamWriteBuilder;

/** The benchmark's writes, for unpartitioned tables with fixed buckets. */
final class BenchWrites {
    private BenchWrites() {}

    static void write(Request request, Bench.Answer answer) throws Exception {
        FileStoreTable table = request.table();
        List<InternalRow> rows = readInput(table, new Path(request.text("input")));
        int commitRows = Integer.parseInt(request.text("commit_rows"));
        boolean longLived = Boolean.parseBoolean(request.text("long_lived"));
        // Otherwise the timed part would pay for moving the input out of the young generation.
        System.gc();
        try (var writers = new Writers(table)) {
            for (int start = 0; start < rows.size(); start += commitRows) {
                var part = rows.subList(start, Math.min(rows.size(), start + commitRows));
                boolean last = !longLived || start + commitRows >= rows.size();
                answer.time(() -> writers.commit(part, writers.compactsEveryCommit(), last));
            }
        }
    }

    static void compact(FileStoreTable table, Bench.Answer answer) throws Exception {
        try (var writers = new Writers(table.copy(Map.of("write-only", "false")))) {
            answer.time(() -> writers.commit(List.of(), true, true));
        }
    }

    private static List<InternalRow> readInput(FileStoreTable table, Path file) throws Exception {
        var type = table.rowType();
        var size = table.fileIO().getFileSize(file);
        var context = new FormatReaderContext(table.fileIO(), file, size, null, null);
        var format = FileFormat.fromIdentifier("parquet", new Options());
        var serializer = new InternalRowSerializer(type);
        var rows = new ArrayList<InternalRow>();
        format.createReaderFactory(type, type, null)
                .createReader(context)
                .forEachRemaining(row -> rows.add(serializer.toBinaryRow(row).copy()));
        return rows;
    }

    /** One writer for each core, with the buckets dealt among them, as in a Flink job. */
    private static final class Writers implements AutoCloseable {
        private final FileStoreTable table;
        private final CoreOptions options;
        private final int count;
        private final IOManager spill = IOManager.create(System.getProperty("java.io.tmpdir"));
        private final List<StreamTableWrite> writes = new ArrayList<>();
        private StreamTableCommit commit;
        private long identifier;

        Writers(FileStoreTable table) {
            this.table = table;
            options = table.coreOptions();
            count = Math.min(Bench.CORES, options.bucket());
        }

        /** Java's core leaves copy on write to the engine's sink. */
        boolean compactsEveryCommit() {
            return "1".equals(table.options().get("full-compaction.delta-commits"));
        }

        /** After the {@code last} commit the writers are closed, and the next opens new ones. */
        Void commit(List<InternalRow> rows, boolean compactFully, boolean last) throws Exception {
            if (writes.isEmpty()) {
                open();
            }
            byte[] owners = route(rows);
            boolean wait = last || compactFully || options.prepareCommitWaitCompaction();
            Bench.Task<List<CommitMessage>> share =
                    writer -> {
                        StreamTableWrite write = writes.get(writer);
                        for (int row = 0; row < owners.length; row++) {
                            if (owners[row] == writer) {
                                write.write(rows.get(row));
                            }
                        }
                        for (int b = writer; compactFully && b < options.bucket(); b += count) {
                            write.compact(BinaryRow.EMPTY_ROW, b, true);
                        }
                        return write.prepareCommit(wait, identifier);
                    };
            var messages = Bench.onAllCores(count, share).stream().flatMap(List::stream).toList();
            commit.commit(identifier++, messages);
            if (last) {
                closeWriters();
            }
            return null;
        }

        private void open() {
            StreamWriteBuilder builder = table.newStreamWriteBuilder();
            for (int writer = 0; writer < count; writer++) {
                StreamTableWrite write = builder.newWrite();
                write.withIOManager(spill);
                writes.add(write);
            }
            commit = builder.newCommit();
        }

        private byte[] route(List<InternalRow> rows) throws Exception {
            byte[] owners = new byte[rows.size()];
            Bench.Task<Void> stretch =
                    writer -> {
                        int from = (int) ((long) owners.length * writer / count);
                        int to = (int) ((long) owners.length * (writer + 1) / count);
                        for (int row = from; row < to; row++) {
                            owners[row] = (byte) (writes.get(writer).getBucket(rows.get(row)) % count);
                        }
                        return null;
                    };
            if (count > 1) {
                Bench.onAllCores(count, stretch);
            }
            return owners;
        }

        private void closeWriters() throws Exception {
            for (StreamTableWrite write : writes) {
                write.close();
            }
            if (!writes.isEmpty()) {
                commit.close();
            }
            writes.clear();
        }

        @Override
        public void close() throws Exception {
            closeWriters();
            spill.close();
        }
    }
}
